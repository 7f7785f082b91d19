"""`isowarp calibrate`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from isowarp.settings.criteria import CRITERIA, SCREENING
from isowarp.settings.study import (
    CALIBRATION_FILE,
    EXPERIMENTS,
    MAP_LABELS,
    REPORT_FILE,
    Analysis,
    Auroc,
    StudyReport,
    StudySettings,
    calibration_from,
    check_point,
)
from isowarp_cli.method_options import with_settings
from isowarp_cli.progress import progress_bar

SCANS = "One image for each patient, or one folder that holds images/ and labels/, or an earlier run's study.json."
SHOWN = ("deformations-plain", "deformations-estimated", "filling-all")


def _point(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="The operating point")


@with_settings(StudySettings, "The study")
def command(
    scans: Annotated[list[Path], typer.Argument(help=SCANS)],
    out: Annotated[Path, typer.Option(help="The folder for study.json, cases.csv and calibration.json.")],
    structures: Annotated[
        list[Path] | None, typer.Option(help="An RTSTRUCT, a SEG or a label map. Give it once for each image.")
    ] = None,
    structure: Annotated[str | None, typer.Option(help="Its name, or #N for a label. By default, every label.")] = None,
    criterion: Annotated[str | None, _point(f"Write a calibration on one of {', '.join(SCREENING)}.")] = None,
    sensitivity: Annotated[int, _point("The percentage of unacceptable cases to flag.")] = 90,
    cases: Annotated[str | None, _point("The cases to take it from. By default the first that have it.")] = None,
    *,
    settings: StudySettings,
) -> None:
    """Deform SCANS by known fields, and measure how well each criterion tells the error."""
    from isowarp.io import calibrations, kinds
    from isowarp.io.damage import refusing
    from isowarp.io.saving import prepare_folder, saving

    check_point(criterion, sensitivity)
    if criterion:
        prepare_folder(out, kinds.CALIBRATION)
    report_file = out / REPORT_FILE
    if len(scans) == 1 and scans[0].suffix == ".json":
        report_file = scans[0]
        report = calibrations.read_report(report_file)
    else:
        from isowarp.api.study import calibrate
        from isowarp.api.study_scans import read_scans

        prepare_folder(out, kinds.STUDY)
        with progress_bar() as show:
            show(0, "Reading the scans")
            study = calibrate(read_scans(scans, structures or (), structure), settings, progress=show)
        study.save(out)
        report = study.report
    with refusing("The study file is damaged.") if report_file in scans else nullcontext():
        _show(report, (cases,) if cases else SHOWN)
        if not criterion:
            typer.echo(f"To choose an operating point: isowarp calibrate {report_file} --criterion NAME --out {out}")
            return
        calibration = calibration_from(report, criterion, sensitivity, cases)
    with saving(out, kinds.CALIBRATION) as draft:
        calibrations.write_calibration(calibration, draft / CALIBRATION_FILE)
    point, chosen = calibration.operating_point, CRITERIA[criterion]
    typer.echo(
        f"{chosen.label} {'under' if chosen.higher_is_better else 'above'} {point.threshold:.3g} {chosen.unit}".strip()
        + f" flags {point.sensitivity:.0%} of the cases with errors above {point.cutoff_mm:.2f} mm, and"
        f" {1 - point.specificity:.0%} of the others. Written to {out / CALIBRATION_FILE}."
    )


def _show(report: StudyReport, keys: tuple[str, ...]) -> None:
    console = Console(markup=False, highlight=False)
    for analysis in report["analyses"]:
        if analysis["key"] in keys:
            console.print(_scores(analysis))
    for scored in report["gamma"]:
        tolerances = dict.fromkeys(f"{row['percent']}%/{row['distance_mm']}mm" for row in scored["rows"])
        title = f"Gamma pass rate (%) of the error maps. {scored['condition']}: {scored['cases']} cases"
        table = Table("Map", *tolerances, title=title, box=None, caption=" ", padding=(0, 0, 0, 1))
        for name, label in MAP_LABELS.items():
            table.add_row(label, *(f"{row['pass_percent']:.0f}" for row in scored["rows"] if row["criterion"] == name))
        console.print(table)
    console.print(f"All deformations were simulated. Sets of cases: {', '.join(a['key'] for a in report['analyses'])}.")


def _scores(analysis: Analysis) -> Table:
    def area(auroc: Auroc | None) -> str:
        return f"{auroc['value']:.3f} ({auroc['low']:.2f}-{auroc['high']:.2f})" if auroc else "-"

    title = (
        f"{EXPERIMENTS[analysis['experiment']]}. {analysis['condition']}: "
        f"{analysis['cases']} cases, cutoff {analysis['cutoff_mm']:.2f} mm"
    )
    table = Table("Criterion", "AUROC (95% interval)", "Correlation", "Error (mm)", title=title, box=None, caption=" ")
    for score in analysis["scores"]:
        figures = ("-" if value is None else f"{value:.2f}" for value in (score["correlation"], score["error_mm"]))
        table.add_row(CRITERIA[score["criterion"]].label, area(score["auroc"]), *figures)
    return table
