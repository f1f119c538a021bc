import sys

from samples import read_image


def test_without_rclpy_the_demo_calls_completer_and_it_overwrites_nothing(dcnlar, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "rclpy", None)
    (tmp_path / "dcnlar_demo.png").write_text("mine")
    assert "--force" in dcnlar("demo", "-o", "dcnlar_demo.png", status=1)
    assert "calls Completer directly" in dcnlar("demo", "--frames", 2)
    assert (tmp_path / "dcnlar_demo.png").read_text() == "mine"
    picture = read_image(tmp_path / "dcnlar_demo_2.png")
    holes_before, holes_after = ((half == 0).all(-1).mean() for half in (picture[50:480, :640], picture[50:480, 640:]))
    assert holes_before > 0.05
    assert holes_after == 0
