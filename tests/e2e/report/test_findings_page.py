import re

from tests.support.commands import schedlab

SCENARIO = """# Two nodes <b>fail</b> in turn.
duration: 100s
nodes: [{name: node, count: 2, capacity: {cpu: 2}}, {name: spare, capacity: {cpu: 100m, example.com/slot: 31}}]
workloads: [WORKLOADS, {name: web, as: Deployment, tasks: 100, requests: {example.com/slot: 1}}]
timeline: [{at: 10s, kill: node/node-0, for: 5s}, {at: 99s, kill: node/node-1}]
expect: [pods.created == 107, pods.pending == 0]
""".replace("WORKLOADS", ", ".join(f"{{name: w{n}, as: Deployment, requests: {{cpu: 1}}}}" for n in range(7)))


def test_the_report_has_all_that_the_command_prints_and_opens_the_findings_that_it_folds_away(visit, tmp_path):
    (tmp_path / "s.yaml").write_text(SCENARIO)
    done = schedlab("run", "s.yaml", "--out", "out", cwd=tmp_path)
    page = visit((tmp_path / "out/report.html").as_uri())
    section, (first_line, *printed) = page.locator("section").first, done.stdout.splitlines()
    assert section.locator(".caption").inner_text() == "Two nodes <b>fail</b> in turn."
    shown = section.locator(".findings > li:visible").all_inner_texts()
    assert shown[0].startswith(first_line)
    assert any("node-1 never came back" in each for each in shown)
    more = section.locator("summary").inner_text()
    section.locator("summary").click()
    assert more == f"{section.locator('.findings > li:visible').count() - len(shown)} more findings"
    assert "web-0 has only 31 of 100 replicas ready at the end, and never had them all." in section.inner_text()
    assert re.findall("The only web job (did not start|started)", section.inner_text()) == ["did not start"]

    rows = [" ".join(row.split()) for row in page.locator("tr").all_inner_texts()]
    lines = [" ".join(line.split()) for line in printed if "  " in line.strip()]
    assert len(lines) > 25
    assert [line for line in lines if not any(row.endswith(line) for row in rows)] == []
    assert {"pods.created == 107 held: found 107 == 107", "pods.pending == 0 BROKEN: found 74 == 0"} <= set(rows)
