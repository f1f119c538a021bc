"""Fills the holes in depth images."""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from dcnlar_ros.cli.options import add_settings, at_least, size
from dcnlar_ros.errors import InputError, shortage
from dcnlar_ros.evaluation.protocols import PROTOCOLS


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dcnlar", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about)

    demo = command("demo", "Play a generated scene through the node, and save a before-and-after picture.")
    demo.add_argument("--frames", type=at_least(2), default=90, help="how many to play (default: 90)")
    demo.add_argument("-o", "--output", type=Path, help="the picture (default: dcnlar_demo.png, or the next free name)")
    demo.add_argument("--force", action="store_true", help="replace a picture that exists")

    complete = command("complete", "Complete a depth image, a folder or a bag.")
    complete.add_argument("input", type=Path)
    complete.add_argument("-o", "--output", type=Path, required=True, help="for one image, X.ply gives a cloud")
    complete.add_argument("--clean", action="store_true", help="add the clean outputs; for one image, write it clean")
    complete.add_argument("--force", action="store_true", help="replace outputs that exist")
    single = complete.add_argument_group("for a single depth image")
    single.add_argument("--rgb", type=Path, help="its aligned colour image")
    for name in ("trusted", "confidence", "preview"):
        single.add_argument(f"--{name}", type=Path, metavar="FILE", help=f"also write the {name} image")
    add_settings(complete)

    evaluate = command("eval", "Score completion against classical fills on a depth image, a folder or a bag.")
    evaluate.add_argument("input", type=Path)
    evaluate.add_argument("--json", type=Path, metavar="FILE", help="write the figures and the settings")
    evaluate.add_argument("--report", type=Path, metavar="FILE.html", help="write a page with pictures and plots")
    evaluate.add_argument("--force", action="store_true", help="replace outputs that exist")
    evaluate.add_argument(
        "--protocol", choices=["auto", *PROTOCOLS], default="auto", help="auto: truth, if there is any"
    )
    evaluate.add_argument("--frames", type=at_least(0), help="the most to score; 0 is all (default: 150 of a video)")
    evaluate.add_argument("--seed", type=at_least(0), default=0)
    single = evaluate.add_argument_group("for a single depth image")
    single.add_argument("--rgb", type=Path, help="its aligned colour image")
    single.add_argument("--truth", type=Path, help="its true depth")
    add_settings(evaluate)

    play = command("play", "Publish a folder or a bag as a live camera.")
    play.add_argument("input", type=Path)
    play.add_argument("--rate", type=at_least(0.001), default=1.0, help="speed, as a multiple of the recorded one")
    play.add_argument("--depth-scale", type=at_least(1e-9), help="metres per unit of a folder's depth")
    play.add_argument("--loop", action="store_true")
    play.add_argument("--restamp", action="store_true", help="stamp frames with the present time")
    play.add_argument(
        "--wait", type=at_least(0.0), default=5.0, help="most seconds to wait for a subscriber (default: 5)"
    )

    export = command("export", "Write a method as ONNX, for frames of one size.")
    export.add_argument("-o", "--output", type=Path, required=True)
    export.add_argument("--size", type=size, default=(640, 480), metavar="WxH", help="default: 640x480")
    export.add_argument("--method", choices=["dcnlar", "sbi"], help="default: that of the weights, or dcnlar")
    export.add_argument("--weights", help="a .safetensors file (default: the shipped ones)")
    export.add_argument("--force", action="store_true", help="replace an output that exists")
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    try:
        with _interruptible():
            import_module(f"dcnlar_ros.cli.{options.command}").run(options)  # only now: torch is slow to import
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        lacking = shortage(error)
        if not lacking and not isinstance(error, (InputError, OSError)):
            raise
        print(f"error: {lacking or error}", file=sys.stderr)
        return 1
    return 0


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C, `kill` and a closed terminal all unwind the command, so that unfinished outputs are cleared away."""

    def interrupt(*_: object) -> None:
        if not isinstance(sys.exc_info()[1], KeyboardInterrupt):  # or a second signal would cut the clearing short
            raise KeyboardInterrupt

    wanted = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]
    heeded = [each for each in wanted if signal.getsignal(each) != signal.SIG_IGN]  # nohup's choice stands
    previous = {each: signal.signal(each, interrupt) for each in heeded}
    try:
        yield
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)


if __name__ == "__main__":
    sys.exit(main())
