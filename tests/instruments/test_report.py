import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import passmgr
import passmgr.instruments
from tests.manager import samples

LOOPS = """
define void @loops(i32 %x, i1 %c) {
  br label %head
head:
  switch i32 %x, label %done [ i32 0, label %spin
                               i32 1, label %"a b" ]
spin:
  br i1 %c, label %spin, label %head
"a b":
  call void asm "label %spin", ""()
  br label %head
done:
  ret void
lost:
  br label %done
}
"""


@pytest.fixture(scope="module")
def browser(tool):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"))


@pytest.fixture
def report(opt, browser):
    """Write a report and open it. The page must raise nothing and fetch nothing."""
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def run(*words, text=None, status=0):
        assert opt("--report", "out.html", "--reproducer-dir=.", *words, text=text)[0] == status
        page.goto(Path("out.html").resolve().as_uri())
        page.wait_for_selector("#diff .lines")
        return page

    yield run
    page.close()
    assert trouble == []


def choose(page, function):
    page.locator("#functions").get_by_title(function, exact=True).click()
    expect(page.locator("#title")).to_contain_text(f"· {function}")


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_stepping_through_a_function(report, jobs):
    page = report("-passes=look,fold-one,look,split,chatty", jobs)
    choose(page, "g")
    expect(page.locator("#steps .name")).to_have_text(["input", "look", "fold-one", "look", "split", "chatty"])
    expect(page.locator("#title")).to_have_text("fold-one · g")
    expect(page.locator("#diff .removed")).to_have_text(["- %a = add i32 %x, 0", "- %b = add i32 %a, 0"])
    expect(page.locator("#diff .added")).to_have_text(["+ %b = add i32 %x, 0"])
    expect(page.locator("#remarks td")).to_have_text(["passed", "folded%a = add i32 %x, 0"])
    expect(page.locator("#analyses td")).to_have_text(["dropped", "size", "instructions changed", ""])
    expect(page.locator("#outcome")).to_contain_text(" ms")
    expect(page.locator("#graph .label")).to_have_text(["entry", "left", "join"])

    page.keyboard.press("ArrowRight")
    expect(page.locator("#analyses td:first-child")).to_have_text(["reused", "computed"])
    expect(page.locator("#diff")).not_to_contain_text("%a =")
    page.check("#only-changes")
    page.click("#next")
    page.reload()
    expect(page.locator("#title")).to_have_text("split · g")
    expect(page.locator("#graph g.added")).to_have_count(3)
    page.select_option("#side", "before")
    expect(page.locator("#graph g")).to_have_count(3)

    choose(page, "[module]")
    page.click("#next")
    expect(page.locator("#analyses")).to_contain_text("total-size")
    page.click("#show-totals")
    expect(page.locator("#totals tr", has_text="folded").locator("td")).to_have_text(["fold-one", "folded", "2"])


def test_the_graph_has_every_edge_and_no_block_on_another(report):
    page = report("-passes=look", text=LOOPS)
    expect(page.locator("#graph .label")).to_have_text(["(entry)", "head", "spin", '"a b"', "done", "lost"])
    expect(page.locator("#graph .edge")).to_have_count(8)
    expect(page.locator("#graph .edge.back")).to_have_count(3)
    boxes = [rect.bounding_box() for rect in page.locator("#graph rect").all()]
    for index, a in enumerate(boxes):
        for b in boxes[:index]:
            sides = [("x", "width"), ("y", "height")]
            assert any(a[at] + a[size] < b[at] or b[at] + b[size] < a[at] for at, size in sides)


def test_names_stay_text(report):
    name = "</script><b id=bold>{{7*7}}&amp;<!--"
    text = samples.diamonds(f'"{name}"').replace("%left", f'%"{name}"').replace("left:", f'"{name}":')
    page = report(f"-passes=comment,raw<{name.replace('<', '').replace('>', '')}>,crash<on=all>", text=text, status=1)
    expect(page.locator("#error")).to_contain_text(name)
    page.click("#previous")
    page.click("#previous")
    for part in ("#functions", "#title", "#diff", "#remarks"):
        expect(page.locator(part)).to_contain_text(name)
    expect(page.locator("#graph")).to_contain_text(name[:20])
    expect(page.locator("#bold")).to_have_count(0)


def test_module_passes_failures_and_the_filter(report):
    page = report("-passes=crash,reshape", "--keep-going", "-filter-print-funcs=g")
    expect(page.locator("#functions .name")).to_have_text(["[module]", "g"])
    expect(page.locator("#diff .failure")).to_contain_text("KeyError: 'planted'")
    page.click("#next")
    expect(page.locator("#diff .removed").first).to_contain_text("define i32 @g")
    page.fill("#search", "nothing")
    expect(page.locator("#functions button")).to_have_count(0)


def test_a_huge_function_is_shown_a_part_at_a_time(report):
    chain = "".join(f"b{number}:\n  br label %b{number + 1}\n" for number in range(4000))
    page = report("-passes=look", text=f"define void @f() {{\n{chain}b4000:\n  ret void\n}}")
    expect(page.locator("#graph")).to_contain_text("4001 blocks and 4000 edges, is too large")
    expect(page.locator("#diff .lines > div")).to_have_count(600)
    page.click("#diff .fold")
    expect(page.locator("#diff .lines > div")).to_have_count(1200)


def current(page, which):
    return page.locator(f"#{which} [aria-current] .name")


@pytest.mark.parametrize(
    ("symbol", "typed", "shown"),
    [
        ("_ZNK2ns3BoxIiE4sizeEv", "Box::size", "ns::Box::size"),
        ('"_ZN46_$LT$a..Word$u20$as$u20$core..fmt..Display$GT$3fmt17h0123456789abcdefE"', "Word", "a::Word::fmt"),
        ("_RNvNtCs1234_5tally5words5count", "words::count", "tally::words::count"),
        ('"größe"', "größe", "größe"),
        (r'"say \22hi\22"', 'say "hi"', 'say "hi"'),
    ],
)
def test_a_function_is_shown_and_found_by_its_name_in_the_source(report, symbol, typed, shown):
    page = report("-passes=look", text=samples.diamonds("f", symbol))
    page.fill("#search", typed)
    expect(page.locator("#functions .name")).to_have_text([shown])
    page.keyboard.press("Enter")
    page.reload()
    expect(current(page, "functions")).to_have_text(shown)


def test_the_address_holds_the_view(report):
    page = report("-passes=fold-one,split")
    choose(page, "g")
    page.locator("#steps").get_by_title("split").click()
    page.select_option("#side", "before")
    page.reload()
    expect(page.locator("#graph g")).to_have_count(3)
    expect(page.locator("#side")).to_have_value("before")
    for title in ("split · g", "fold-one · g", "fold-one · f"):
        page.go_back()
        expect(page.locator("#title")).to_have_text(title)
    page.goto(page.url.partition("#")[0] + "#function=absent")
    expect(page.locator("#notice")).to_contain_text("no function named absent")
    expect(page.locator("#title")).to_be_hidden()


def test_the_graph_marks_what_changed_and_leads_to_the_lines(report):
    page = report("-passes=reorder,split", text=samples.diamonds("f"))
    expect(page.locator("#diff .removed")).not_to_have_count(0)
    expect(page.locator("#graph g.added, #graph g.removed")).to_have_count(0)
    page.click("#next")
    expect(page.locator("#graph .edge.added")).to_have_count(6)
    expect(page.locator("#graph .edge.removed")).to_have_count(3)
    expect(page.locator("#legend")).to_be_visible()
    page.locator("#graph g", has_text="left").last.click()
    marked = page.locator("#diff .target").first
    expect(marked).to_be_in_viewport()
    expect(marked).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")


UNNAMED = "define i32 @f(i32 %0) {\n  %2 = add i32 %0, 0\n  %3 = add i32 %2, 0\n  %4 = mul i32 %3, 5\n  ret i32 %4\n}"


def test_a_remark_keeps_its_lines_and_the_numbers_of_the_diff(report, opt):
    page = report("-passes=rework", text=UNNAMED)
    said = ["%4 = mul i32 %3, 5", "%5 = shl i32 %3, 2"]
    expect(page.locator("#remarks code:first-of-type")).to_have_text(said)
    for line in said:
        expect(page.locator("#diff")).to_contain_text(line)
    assert page.locator("#remarks .remark").first.inner_text().startswith("first line\nsecond line")
    assert all(line in opt("-passes=rework", "-pass-remarks=.", text=UNNAMED)[2] for line in said)


def test_any_two_steps_can_be_compared(report):
    page = report("-passes=fold-one,look,fold-one", text=UNNAMED)
    page.locator("#steps .row").last.click()
    page.select_option("#since", "0")
    expect(page.locator("#diff .added")).to_have_text(["+ %4 = mul i32 %0, 5"])
    expect(page.locator("#diff .removed")).to_have_count(3)
    expect(page.locator("#diff .lines > div:not([class=added], [class=removed])")).to_have_count(3)


def test_sorting_starts_at_the_top_and_passes_show_their_time(report):
    page = report("-passes=fold-one", text=samples.diamonds(*(f"f{number}" for number in range(100))))
    choose(page, "f99")
    page.select_option("#order", "seconds")
    expect(page.locator("#functions .row").first).to_be_in_viewport()
    expect(page.locator("#steps .time").last).to_contain_text(" ms")


@pytest.mark.parametrize("failing", ["crash", "misbehave<how=invalid>", "leave"])
def test_a_failure_has_a_banner_and_is_listed_once(report, failing):
    page = report(f"-passes=look,{failing},split", text=samples.diamonds("f", "g", "h"), status=1)
    choose(page, "f")
    page.click("#banner a")
    expect(page.locator("#diff .failure")).to_contain_text("failed on function @g")
    expect(page.locator("#steps .name", has_text=failing.partition("<")[0])).to_have_count(1)
    expect(page.locator("#functions .failures")).to_have_text(["", "", "1 failed", ""])
    expect(page.locator("#functions .row", has_text="not reached")).to_have_attribute("title", "h")


def test_the_keyboard_is_enough(report):
    page = report("-passes=fold-one,split", text=samples.diamonds(*(f"f{number}" for number in range(50))))
    page.focus("#search")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#title")).to_have_text("fold-one · f1")
    for key in ("Tab", "Tab", "End"):
        page.keyboard.press(key)
    expect(page.locator("#title")).to_have_text("split · f1")
    for _ in range(10):
        if page.evaluate("document.activeElement.id") != "graph":
            page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#diff .target").first).to_have_text(" entry:")


def test_a_narrow_window_needs_no_scrolling_sideways(report):
    page = report("-passes=split")
    page.set_viewport_size({"width": 700, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
    assert all(page.locator(part).bounding_box()["width"] > 300 for part in ("#functions", "#steps", "#diff", "#graph"))


def test_source_and_ir_are_linked_both_ways(report, tool):
    Path("a.c").write_text("int f(int x) {\n  int y = x + 0;\n  return y * 3; // <b>thrice</b>\n}\n")
    compile = [tool("clang-22"), "-g", "-O1", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "a.c", "-o-"]
    page = report("-passes=fold-one", text=subprocess.check_output(compile, text=True))
    expect(page.locator("#remarks")).to_contain_text("int y = x + 0;")
    page.locator("#source .linked", has_text="<b>thrice</b>").click()
    expect(page.locator("#diff .target", has_text="mul nsw")).to_be_in_viewport()
    page.locator("#diff .removed", has_text="add nsw").click()
    expect(page.locator("#source .target")).to_contain_text("int y = x + 0;")


def test_every_level_is_in_one_list_with_verdicts(browser, tmp_path):
    class Judge(passmgr.Instrument):
        @passmgr.hookimpl
        def passmgr_check_change(self, run, after):
            run.verdicts[after] = "bounded", "four turns of each loop"

    class OnComponent(passmgr.CGSCCPass):
        name = "on-component"

        def run(self, component, analyses):
            pass

    class OnLoop(passmgr.LoopPass):
        name = "on-loop"

        def run(self, loop, analyses):
            pass

    loop = """define void @f(i32 %x, i1 %c) { %y = add i32 %x, 0  br label %a
        a: br i1 %c, label %a, label %b
        b: ret void }"""
    watching = [Judge(), passmgr.instruments.HTMLReport(tmp_path / "out.html")]
    pipeline = [samples.Raw(text="x"), OnComponent, samples.FoldOne, OnLoop]
    passmgr.PassManager(pipeline, instruments=watching).run(passmgr.parse(loop))
    with browser.new_page() as page:
        page.goto((tmp_path / "out.html").as_uri())
        expect(page.locator("#steps .tag")).to_have_text(["module", "cgscc", "bounded", "loop"])
        expect(page.locator("#remarks")).to_contain_text("four turns of each loop")


def test_objects_show_themselves_in_a_notebook(browser):
    module = passmgr.parse(samples.diamonds('"<b id=bold>"'))
    report = passmgr.PassManager(samples.FoldOne, remarks=True).run(module)
    (function,) = module.definitions
    shown = [module, function, report, passmgr.ControlFlowGraph(function)]
    with browser.new_page() as page:
        page.set_content("".join(each._repr_html_() for each in shown))
        expect(page.locator("pre", has_text='@"<b id=bold>"')).to_have_count(2)
        expect(page.locator("table").first).to_contain_text("folded")
        expect(page.frame_locator("iframe").locator(".label")).to_have_text(["entry", "left", "join"])
        expect(page.locator("#bold")).to_have_count(0)
