"""A pass that changes signatures, and with them every call."""

from passmgr import Analyses, ModulePass
from passmgr.ir import Module
from passmgr.transforms import change_signature, signature_obstacle


class DeadArguments(ModulePass):
    """Remove the parameters that a function never uses, if only this module can call it."""

    name = "dead-arguments"

    def run(self, module: Module, analyses: Analyses) -> None:
        removed = True
        while removed:  # An argument that was only passed on is dead in its turn.
            removed = False
            for function in module.definitions:
                live = [argument for argument in function.arguments if argument.is_used]
                dead = len(function.arguments) - len(live)
                if dead and function.is_local and signature_obstacle(function) is None:
                    change_signature(function, live)
                    self.count("arguments removed", dead)
                    removed = True
