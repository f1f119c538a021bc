import sys

from samples import read_image


def test_without_rclpy_the_demo_calls_completer_and_says_so(dcnlar, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert "calls Completer directly" in dcnlar("demo", "--frames", 2)
    picture = read_image(tmp_path / "dcnlar_demo.png")
    holes_before, holes_after = ((half == 0).all(-1).mean() for half in (picture[50:480, :640], picture[50:480, 640:]))
    assert holes_before > 0.05
    assert holes_after == 0
