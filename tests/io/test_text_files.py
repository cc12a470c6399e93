import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scan_files import BVALS, fsl_vectors, has_tensor, refused, write_fsl

from dti_uncertainty.cohorts.sheet import Subject, read_cohort
from dti_uncertainty.core.errors import InputError
from dti_uncertainty.core.points import Point
from dti_uncertainty.io.scans.load import load_scan, load_scheme
from dti_uncertainty.io.text.parsing import read_numbers
from dti_uncertainty.io.text.sheets import (
    read_frame_decisions,
    read_label_names,
    read_landmarks,
    read_points,
    write_label_names,
    write_points,
)

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
STYLES = {
    "separator": [",", ";", "\t", " ", "|"],
    "decimal": [".", ","],
    "newline": ["\n", "\r\n", "\r", "\n\n"],
    "title": ["", "Exported from the scanner, 2 May. ", "sep=;", "# notes"],
    "quoting": [csv.QUOTE_MINIMAL, csv.QUOTE_ALL],
    "empty_columns": [0, 2],
    "mark": ["", "\ufeff"],
}
CLEAN = {name: values[0] for name, values in STYLES.items()}
ONE_CHANGE = [CLEAN | {name: value} for name, values in STYLES.items() for value in values[1:]]
ONE_CHANGE.append(CLEAN | {"separator": ";", "decimal": ","})
styles = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in STYLES.items()})
numbers = st.floats(-5000, 5000) | st.integers(0, 5000) | st.integers(0, 10**6).map(lambda n: n / 1000)
names = st.sampled_from(["007", "Zoë", "=1+1", "'=1+1", "NA", "-5", "#1", "name"]) | st.text(
    st.characters(exclude_categories=["C", "Zl", "Zp"]), min_size=1, max_size=8
).map(str.strip).filter(bool)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "sheet.csv"


def typed(path, text):
    path.write_bytes(text.encode())
    return path


def saved(path, rows, separator, decimal, newline, title, quoting, empty_columns, mark):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=newline)
    for row in rows:
        cells = [cell if isinstance(cell, str) else str(cell).replace(".", decimal) for cell in row]
        writer.writerow(cells + [""] * empty_columns)
    return typed(path, mark + title + newline * bool(title) + text.getvalue())


def result_or_ambiguity(read, path):
    try:
        return read(path)
    except InputError as error:
        assert "decimals or thousands" in str(error)
        return None


@pytest.mark.parametrize("style", ONE_CHANGE)
@pytest.mark.parametrize("turn", [np.array, np.transpose])
def test_gradient_files_as_people_save_them(tmp_path, style, turn):
    image = write_fsl(tmp_path)
    saved(tmp_path / "dwi.bval", turn([BVALS]), **style)
    saved(tmp_path / "dwi.bvec", turn(fsl_vectors()), **style)
    assert has_tensor(load_scan(image))


@pytest.mark.parametrize("style", ONE_CHANGE)
def test_points_and_landmarks_as_people_save_them(path, style):
    rows = [
        ["K", " Name", "I", "J", "note"],
        [2, "Anterior RV", 1.5, 3, "x"],
        [""] * 5,
        [2, "INFERIOR", 4, 0.25],
    ]
    saved(path, rows, **style)
    assert read_points(path) == (("Anterior RV", 1.5, 3, 2), ("INFERIOR", 4, 0.25, 2))
    assert read_landmarks(path) == (("anterior", 1.5, 3, 2), ("inferior", 4, 0.25, 2))


@seeded
@given(st.lists(st.lists(numbers, min_size=3, max_size=3), min_size=1, max_size=5), st.booleans(), styles)
def test_any_numbers_in_any_style_are_right_or_ambiguous(path, rows, turned, style):
    rows = [list(row) for row in zip(*rows, strict=True)] if turned else rows
    result = result_or_ambiguity(read_numbers, saved(path, rows, **style))
    assert result is None or result.tolist() == rows


@seeded
@given(
    st.lists(
        st.tuples(names.filter(lambda n: n[0] != "'"), numbers, numbers, numbers),
        min_size=1,
        max_size=4,
        unique=True,
    ),
    styles,
)
def test_any_points_in_any_style_are_right_or_ambiguous(path, points, style):
    assert result_or_ambiguity(read_points, saved(path, [Point._fields, *points], **style)) in (
        None,
        tuple(points),
    )


@seeded
@given(st.lists(st.builds(Point, names, numbers, numbers, numbers), min_size=1, max_size=4, unique=True))
def test_any_points_read_back_exactly(path, points):
    write_points(path, points)
    assert read_points(path) == tuple(points)


@pytest.mark.parametrize(
    ("read", "start"),
    [
        (load_scheme, "0 0 0 0\n"),
        (read_points, "name,i,j,k\n"),
        (read_landmarks, "name,i,j,k\nanterior,1,1,1\n"),
        (read_frame_decisions, "slice,frame,rejected\n"),
        (read_cohort, "subject,scan\n"),
    ],
)
@seeded
@given(data=st.data())
def test_any_damage_gives_a_result_or_a_refusal_that_names_the_file(path, read, start, data):
    pieces = st.sampled_from(
        [*'0 1,;.-"\n\t\0~é', "nan", "1e999", "1e300", "true", "inferior", "1,1,1", "1 0 0 "]
    )
    text = data.draw(st.sampled_from(["", start])) + "".join(data.draw(st.lists(pieces, max_size=14)))
    try:
        result = read(typed(path, text))
    except InputError as error:
        assert path.name in str(error) and "\n" not in str(error)
    else:
        assert len(result) <= text.count("\n") + 1 or read is load_scheme


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("0 5OO 500", "line 1: '5OO' is not a number"),
        ("0 500 1,000", "1,000 may separate decimals or thousands"),
        ("0 500 1.000", "1.000 may separate decimals or thousands"),
        ("1 0 0\n0 1", "line 2 has 2 numbers"),
    ],
)
def test_numbers_that_are_refused(path, text, cause):
    with refused(cause):
        read_numbers(typed(path, text))


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "dwi.bval").open("wb") as file:
        file.truncate(20_000_001)
    with refused("limit is 20 MB"):
        read_numbers(tmp_path / "dwi.bval")


def test_a_whole_row_in_one_quoted_cell(path):
    assert read_numbers(typed(path, '"0 500 500"')).tolist() == [[0, 500, 500]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Läsion groß", "é", "Ærø – µ°", "cœur"])
def test_text_as_excel_and_powershell_save_it(path, encoding, name):
    path.write_bytes(f"name;i;j;k\r\n{name};1;2;3\r\n".encode(encoding))
    assert read_points(path) == ((name, 1, 2, 3),)


def test_bytes_that_are_no_text_are_named(path):
    path.write_bytes(bytes(range(256)))
    with refused("UTF-8"):
        read_points(path)


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_points, "name,x,y,z\na,1,2,3", "columns name, i, j, k"),
        (read_points, "name,i,j,k", "no points"),
        (read_points, "name,i,j,k,i\na,1,2,3,4", "two columns named i"),
        (read_points, "name,i,j,k\na,1,5,2,3", "line 2 has more cells"),
        (read_points, "name,i,j,k\n\na,1,2", "line 3: a number is missing"),
        (read_points, "name,i,j,k\na,1,2,nan", "not a finite"),
        (read_points, "name,i,j,k\n,1,2,3", "name is missing"),
        (read_landmarks, "name,i,j,k\nanterior,1,2,3", "no inferior"),
        (read_landmarks, "name,i,j,k\nseptum,1,2,3", "'septum' is no landmark"),
        (read_landmarks, "name,i,j,k\nanterior,1,2,3\nanterior,2,2,3", "on one slice"),
        (read_frame_decisions, "slice,frame,rejected\n0,1,maybe", "true or false"),
        (read_frame_decisions, "slice,frame,rejected\n0,1.5,true", "whole numbers"),
        (read_frame_decisions, "slice,frame,rejected\n0,1,true\n0,1,false", "both kept and rejected"),
        (read_cohort, "subject,scan\na,1.nii\na,2.nii", "listed twice"),
        (read_cohort, "subject,scan\na,1.nii\nA,2.nii", "subjects a and A differ only in letter case"),
        (read_cohort, "subject,scan,group\na,1,HCM\nb,2,hcm", "line 3: the groups HCM and hcm"),
        (read_cohort, "subject,scan,visit\na,1,Pre\nb,2,pre", "visits Pre and pre"),
        (read_cohort, "subject,scan,visit\na,1,pre\na,2,pre", "listed twice"),
        (read_cohort, "subject,scan,visit\na,1,pre\na,2,", "visit is missing"),
        (read_cohort, "subject,scan,steam_rr\na,1,fast", "not a number"),
        (read_cohort, "subject;scan;steam_rr\na;1;1.000", "line 2: steam_rr is 1, which is no RR"),
        (read_label_names, "label,name\n1,a\n1,b", "two names"),
        (read_cohort, "subject,scan\na,", "scan is missing"),
        (read_cohort, "subject,scan,masks\na,1.nii,m.nii", "none named mask"),
    ],
)
def test_sheets_that_are_refused(path, read, text, cause):
    with refused(cause):
        read(typed(path, text))


def test_a_long_table_of_results_gives_its_distinct_points(path):
    text = "name,i,j,k,metric,se\na,1,2,3,md,\na,1,2,3,fa,0.1\n'=b,4,5,6,md,0.2\n"
    assert read_points(typed(path, text)) == (("a", 1, 2, 3), ("=b", 4, 5, 6))


def test_landmarks_may_come_as_a_pair_for_each_slice(path):
    points = tuple(Point(name, 1, 2, k) for k in (0, 1) for name in ("anterior", "inferior"))
    write_points(path, points)
    assert read_landmarks(path) == points


def test_frame_decisions(path):
    text = "Slice;Frame;score;Rejected\n0;3;1,5;TRUE\n1;0;;no\n"
    assert read_frame_decisions(typed(path, text)) == {(0, 3): True, (1, 0): False}


def test_cohort_paths_are_relative_to_the_sheet(path):
    text = "subject,scan,mask,group,series,age\n007,a\\dwi.nii,../m.nii,NA,5; 6,40\nb,dicom\n"
    assert read_cohort(typed(path, text)) == (
        Subject(
            "007", path.parent / "a/dwi.nii", path.parent.parent / "m.nii", group="NA", series=("5", "6")
        ),
        Subject("b", path.parent / "dicom"),
    )


def test_a_subject_may_have_a_row_for_each_visit(path):
    first, second = read_cohort(typed(path, "Subject;Scan;Visit;STEAM RR\na;1;pre;857,5\na\0;2;post;NA\n"))
    assert (first.visit, first.steam_rr, second.visit, second.steam_rr) == ("pre", 857.5, "post", None)


def test_names_of_labels_read_back(path):
    names = {2: "Läsion, groß", 1: "=1+1", 30: "index"}
    write_label_names(path, names)
    assert read_label_names(path) == names and "'=1+1" in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("last", "count"),
    [("Total,14,26,3", 2), ("SUM:,14,26,3\nMean,7,13,1.5", 2), ("total,5,6,1", 3), ("c,14,26,3", 3)],
)
def test_a_row_of_totals_is_no_point(path, last, count):
    path.write_text(f"name,i,j,k\na,4,6,1\nb,10,20,2\n{last}\n")
    assert len(read_points(path)) == count
