"""The core's formats, offered through the same hook as anyone else's."""

from passmgr.formats.ami import AmiFormat
from passmgr.formats.base import Format
from passmgr.formats.llvm import BitcodeFormat, LLVMFormat
from passmgr.hooks import hookimpl


@hookimpl
def passmgr_formats() -> list[type[Format]]:
    return [LLVMFormat, BitcodeFormat, AmiFormat]
