"""Storm reads what we write and agrees with our answers, and we read what it writes."""

import pytest

stormpy = pytest.importorskip("stormpy")

QUESTIONS = {
    'Pmax=? [F "goal"]': "--objective reach --target goal",
    'Pmin=? [F<=9 "exit"]': "--horizon 9 --target exit --minimize",
    "Rmax=? [C<=12]": "--horizon 12",
}


def read_with_storm(path):
    if path.suffix == ".drn":
        return stormpy.build_model_from_drn(str(path))
    return stormpy.build_model_from_umb(str(path))


@pytest.mark.parametrize("extension", ["drn", "umb"])
@pytest.mark.parametrize("source", ["grid4x3.grid", "lottery.csv", "skewed:states=50"])
def test_both_ways(bellmax, extension, source):
    questions = QUESTIONS if source.endswith(".grid") else dict([list(QUESTIONS.items())[-1]])
    source = source if ":" in source else bellmax.examples / source
    bellmax.run("convert", source, "--output", f"ours.{extension}")
    model = read_with_storm(bellmax.folder / f"ours.{extension}")
    export = stormpy.io.export_to_drn if extension == "drn" else stormpy.io.export_to_umb
    export(model, str(bellmax.folder / f"theirs.{extension}"))
    for formula, options in questions.items():
        theirs = stormpy.model_checking(
            model, stormpy.parse_properties(formula)[0]
        ).get_finite_value_vector()
        for file in (source, f"theirs.{extension}"):
            ours = bellmax.values(file, *options.split())
            assert list(ours.values()) == pytest.approx(list(theirs), rel=1e-5)
