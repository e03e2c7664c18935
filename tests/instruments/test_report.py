from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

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
    expect(page.locator("#diff .lines > div")).to_have_count(3000)
    page.click("#diff .fold")
    expect(page.locator("#diff .lines > div")).to_have_count(6000)
