import json

from benchmarks.seeded_outputs import main


def test_compare_reports_only_changed_digests(tmp_path, capsys):
    path = tmp_path / "digests.json"
    arguments = [str(path), "--only", "sample, ising, gibbs,"]
    assert main(["record", *arguments]) == 0
    assert main(["compare", *arguments]) == 0
    digests = json.loads(path.read_text())
    path.write_text(json.dumps(digests | {"sample, ising, gibbs, 8": "0"}))
    assert main(["compare", *arguments]) == 1
    assert capsys.readouterr().out.endswith("sample, ising, gibbs, 8\n1 of 2 cases differ\n")
