"""Our own features, through the command line, Python and the panel."""

import shutil
import sys

import speed_inputs as inputs
import weritas
from speed_timing import HERE, WERITAS, Absent, against

METHODS = ("cascade", "weritas+knn")
SMALL = "128 x 128 x 32"
BARE = """
import sys, scipy.ndimage, SimpleITK
scan = SimpleITK.ReadImage(sys.argv[1])
SimpleITK.WriteImage(scan > 1e9, "bare.nii.gz")
"""


def help_text(bench):
    ours, python = bench.medians([WERITAS, "--help"], [sys.executable, "-c", "pass"])
    bench.show("Python doing nothing", python)
    bench.show("`weritas --help`", ours, against(ours.wall, "s", most=0.3))


def segment_command(image, model):
    return [WERITAS, "segment", image, "-o", "mask.nii.gz", "--model", model, "--force"]


def segment(bench, sizes=("one slice", SMALL, "384 x 384 x 24", "512 x 512 x 30")):
    for size in sizes:
        image, truth = inputs.scan(size)
        for method in METHODS:
            model = inputs.model(method, size)
            (cost,) = bench.medians(segment_command(image, model))
            dice = inputs.dice_of(bench.scratch / "mask.nii.gz", truth)
            bench.show(f"{size}, {method}: `weritas segment`", cost, f"Dice {dice:.3f}, synthetic")
            targets = {"segment": 0.5 if method == "cascade" else 1.5, "refit after moving a point": 0.05}
            for step, cost in bench.python("segment", image, model).items():
                has_target = step in targets and size == "384 x 384 x 24"
                notes = [against(cost.wall, "s", most=targets[step])] if has_target else []
                bench.show(f"{size}, {method}: Python, {step}", cost, *notes)


def segment_large(bench):
    segment(bench, ["512 x 512 x 200"])


def prostate(bench):
    for image, truth in inputs.native_prostates():
        name = image.name.split(".")[0]
        for model, limit in (("prostate", 0.5), ("prostate-weritas", 1.5)):
            ours, bare = bench.medians(segment_command(image, model), [sys.executable, "-c", BARE, image])
            notes = [f"Dice {inputs.dice_of(bench.scratch / 'mask.nii.gz', truth):.3f}"]
            if model == "prostate":
                bench.show(f"{name}: a bare read and write", bare)
                notes.append(against(ours.wall / bare.wall, "times the bare process", most=2.5))
            bench.show(f"{name}, {model}: `weritas segment`", ours, *notes)
            if model == "prostate":
                gland, zones = bench.medians(
                    *(segment_command(image, own) for own in (model, "prostate-zones"))
                )
                ratio = against(zones.wall / gland.wall, "times the gland alone", most=1.3)
                bench.show(f"{name}, prostate-zones: `weritas segment`", zones, ratio)
            steps = bench.python("segment", image, model)
            for step, most in (("segment", limit), ("refit after moving a point", 0.05)):
                bench.show(
                    f"{name}, {model}: Python, {step}", steps[step], against(steps[step].wall, "s", most=most)
                )


def study(bench):
    """Choosing the T2 among a study's series, beside being given that series alone."""
    if bench.study is None:
        raise Absent("a study; name its folder with --study")
    folder, alone = bench.study.resolve(), bench.scratch / "t2"
    alone.mkdir()
    for file in weritas.read_image(folder, plane="axial", kind="T2").source.files:
        shutil.copy(file, alone)
    whole, series = bench.medians(*(segment_command(own, "prostate") for own in (folder, alone)))
    bench.show("the T2 alone", series)
    files = sum(path.is_file() for path in folder.rglob("*"))
    ratio = f"{whole.wall / series.wall:.2f} times the T2 alone"
    bench.show(f"a study of {files} files", whole, ratio, against(whole.wall, "s", most=1.5))


def breast(bench):
    before, after = inputs.breast_exam()
    command = segment_command(before, "breast")
    bare, outlines, whole = bench.medians(
        [sys.executable, "-c", BARE, before], [*command, "--structure", "breast"], [*command, "--post", after]
    )
    bench.show("448 x 448 x 160: a bare read and write", bare)
    bench.show(
        "the breasts' outlines",
        outlines,
        against(outlines.wall / bare.wall, "times the bare process", most=2.5),
    )
    limits = against(whole.wall, "s", most=5), against(whole.memory, "MB", most=1000)
    bench.show("with density and enhancement", whole, *limits)


def commands(bench):
    (image, truth), model, dataset = inputs.scan(SMALL), inputs.model("cascade", SMALL), inputs.dataset(5)
    bench.show("`weritas inspect`", *bench.medians([WERITAS, "inspect", model]))
    bench.run(*segment_command(image, model))
    bench.show(f"`weritas compare`, {SMALL}", *bench.medians([WERITAS, "compare", "mask.nii.gz", truth]))
    bench.show("`weritas check`, 5 cases", bench.run(WERITAS, "check", dataset, "-o", "sheet.png"))
    cost = bench.run(WERITAS, "evaluate", dataset, "-o", "report", "--model", model)
    bench.show("`weritas evaluate --model`, 5 cases", cost)
    cost = bench.run(WERITAS, "demo")
    bench.show("`weritas demo`", cost, against(cost.wall, "s", most=60))
    for step, cost in bench.python("export", inputs.scan("512 x 512 x 30")[0], model).items():
        bench.show(f"512 x 512 x 30: Python, {step}", cost)


def train_command(dataset, method):
    return [WERITAS, "train", dataset, "-o", "model.weritas", "--method", method, "--force"]


def train(bench, count):
    for size in ("one slice", SMALL):
        dataset, (image, truth) = inputs.dataset(count, size), inputs.scan(size)
        for method in METHODS:
            cost = bench.run(*train_command(dataset, method))
            bench.run(*segment_command(image, "model.weritas"))
            dice = inputs.dice_of(bench.scratch / "mask.nii.gz", truth)
            what = f"{count} cases of {size}, {method}"
            bench.show(f"{what}: `weritas train`", cost, f"Dice {dice:.3f} on an unseen phantom")
            if count == 5 and size == SMALL:
                bench.show(f"{what}: Python", bench.python("train", dataset, method, count)["train"])


def train_prostate(bench):
    for method, count, seconds in (("cascade", 5, 30), ("cascade", 50, 60), ("weritas+knn", 40, 120)):
        cost = bench.python("train", inputs.real("prostate"), method, count)["train"]
        notes = against(cost.wall, "s", most=seconds), against(cost.memory, "MB", most=1500)
        bench.show(f"{method} on {count} prostate volumes", cost, *notes)


def retrain(bench):
    """A dataset of 20 cases gains one."""
    for method in METHODS:
        dataset = shutil.copytree(
            inputs.dataset(21), bench.scratch / method, ignore=shutil.ignore_patterns("*.csv")
        )
        late = {file: file.read_bytes() for file in dataset.glob("*/phantom20.*")}
        for file in late:
            file.unlink()
        first = bench.run(*train_command(dataset, method))
        for file, content in late.items():
            file.write_bytes(content)
        earlier = (bench.scratch / "model.weritas").replace(bench.scratch / "earlier.weritas")
        second = bench.run(*train_command(dataset, method), "--from", earlier)
        bench.show(f"{method}, 20 cases", first)
        bench.show(f"{method}, after adding one", second, f"{second.wall / first.wall:.2f} of the first time")


def batch(bench):
    image = inputs.native_prostates()[0][0]
    scans = [shutil.copy(image, bench.scratch / f"{n:03}-{image.name}") for n in range(100)]
    costs = {}
    for count, cores in ((100, 1), (100, 2), (20, 2)):
        command = [WERITAS, "segment", *scans[:count], "-o", f"out-{count}-{cores}", "-j", cores]
        costs[count, cores] = bench.run(*command, cores=cores)
    one, two, few = costs.values()
    bench.show("100 copies of a real prostate scan, one core", one)
    bench.show("100 scans, two cores", two, against(one.wall / two.wall, "times faster", least=1.7))
    bench.show("20 scans, two cores", few, f"100 scans take {two.memory / few.memory:.2f} times this memory")


def panel(bench):
    inputs.native_prostates()  # The row is left out without the real scans.
    cost = bench.run(sys.executable, HERE / "panel.py")
    bench.show("benchmarks/panel.py, in the stand-in for Slicer", cost)
    print("\n" + cost.printed)
