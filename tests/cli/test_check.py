from pathlib import Path


def test_check_with_undeclared_access_reports_the_fix(cli, tiny_encoder):
    cli("new", "attack", "undeclared")
    path = Path("undeclared_attack.py")
    path.write_text(path.read_text().replace('("queries",)', "()"))
    status, stdout, _ = cli("check", path, "--target", f"gcn:epochs=5,encoder={tiny_encoder}")
    assert status == 1
    assert "FAILED" in stdout
    assert "add 'queries' to its `access`" in stdout


def test_check_with_misspelled_name_suggests_the_closest(cli):
    status, _, stderr = cli("check", "sentinal")
    assert status == 2
    assert "did you mean 'sentinel'" in stderr
