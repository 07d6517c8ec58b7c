import re
from pathlib import Path

import openpyxl
import pytest

from optant import molte
from optant.molte import PolicyCell, Row

SHARED = Path(__file__).parents[3] / "shared" / "data" / "learning"
HEADER = "Problem class,Prior,Measurement Budget,Belief Model,Offline/Online,Number of Policies"
NOISY_HEADER = "Problem class,Prior,Noise Level,Measurement Budget N,Belief Model,Offline/Online,Number of Policies"
GOOD = "Bubeck4,uninformative,5,independent,Online,2,UCB,SR"
EXPECTED = [
    Row(
        problem="GPR",
        arguments=(50, 0.45, 30),
        prior="Default",
        budget=0.3,
        correlated=True,
        policies=(PolicyCell("IE", 1.7), PolicyCell("IE", tuned=True), PolicyCell("ThompsonSampling")),
    ),
    Row(problem="Bubeck4", prior="uninformative", budget=5, online=True, policies=(PolicyCell("UCB"),) * 2),
]


@pytest.fixture
def read(tmp_path):
    def written_and_read(*lines, **options):
        path = tmp_path / "sheet.csv"
        path.write_text("\n".join(lines), encoding="utf-8")
        return molte.read_sheet(path, **options)

    return written_and_read


@pytest.mark.parametrize(
    "lines",
    [
        [
            HEADER,
            '"GPR(50, 0.45;30)",Default,0.3,correlated,Offline,3,IE(1.7),IE(*),ThompsonSampling',
            "Bubeck4,uninformative,5,independent,Online,2,UCB,UCB",
        ],
        [
            "My experiments,second try",
            "",
            NOISY_HEADER + ",Policy 1,Policy 2,Policy 3",
            '" gpr ( 5e1 , .45 ; 30 ) ", DEFAULT ,0.2,0.3,Correlated,off line,3.0,ie ( 1.7 ),Ie( * ),Thompson Sampling',
            ",,,,,,,,,",
            "bubeck 4,Uninformative,,5,INDEPENDENT,online,2,ucb,UCB(),left unread",
        ],
        [
            HEADER.replace(",", ";"),
            '"GPR(50, 0.45;30)";Default;0,3;correlated;Offline;3;IE(1.7);IE(*);ThompsonSampling',
            "Bubeck4;uninformative;5;independent;Online;2;UCB;UCB",
        ],
        [
            "a,b,c,d,e,f,g",
            '"GPR(50, 0.45;30)",Default,0.2,0.3,correlated,Offline,3,IE(1.7),IE(*),ThompsonSampling',
            "Bubeck4,uninformative,0.2,5,independent,Online,2,UCB,UCB",
        ],
    ],
    ids=["plain", "untidy", "decimal commas", "other headings"],
)
def test_both_layouts_are_read_however_they_are_typed(read, lines):
    assert read(*lines) == EXPECTED


def test_a_workbook_gives_its_noise_level_and_ignores_an_empty_margin(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([None, *NOISY_HEADER.split(",")])
    book.active.append([None, "Easom", "MLE", 0.05, 1e-2, "correlated", "Offline", 1, "kgcb(*)"])
    book.save(tmp_path / "sheet.xlsx")
    (row,) = molte.read_sheet(tmp_path / "sheet.xlsx")
    cells = (PolicyCell("kgcb", tuned=True),)
    assert row == Row(problem="Easom", noise_level=0.05, budget=0.01, correlated=True, policies=cells)


def test_every_bad_cell_is_named_at_once_with_its_nearest_spelling(read):
    with pytest.raises(ValueError, match="has 8 bad cells") as caught:
        read(HEADER, GOOD, "Brannin,MEL,lots,corelated,Ofline,two,KRIGGING,IE(1.7,UCB")
    assert re.findall(r"^  row 2, (.*?): (?:.*Did you mean '(\w+)')?", str(caught.value), re.MULTILINE) == [
        ("Problem class", "Branin"),
        ("Prior", "MLE"),
        ("Measurement Budget", ""),
        ("Belief Model", "correlated"),
        ("Offline/Online", "Offline"),
        ("Number of Policies", ""),
        ("policy 1", "kriging"),
        ("policy 2", ""),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Bubeck4,MLE,0,independent,Online,1,UCB", "Measurement Budget: the budget must be above 0"),
        ("Bubeck4,MLE,1e12,independent,Online,1,UCB", "Measurement Budget: .* at most"),
        ("Bubeck4,,5,independent,Online,1,UCB", "Prior: the cell is empty"),
        ("Bubeck4,Default,5,independent,Online,1,UCB", "Prior: Bubeck4 has no prior of its own"),
        ("Bubeck4(3),MLE,5,independent,Online,1,UCB", "Problem class: Bubeck4 takes no arguments"),
        ("GPR(-1),Default,5,independent,Online,1,UCB", "Problem class: GPR's variance"),
        ("INanoparticleDesign,Default,1,correlated,Online,1,IE", "Problem class: .* prior file"),
        ("Bubeck4,MLE,5,independent,Online,3,UCB,SR", "Number of Policies: it says 3, but the row names 2"),
        ("Bubeck4,MLE,5,independent,Online,1.5,UCB,SR", "Number of Policies: .* whole number"),
        ("Bubeck4,MLE,5,independent,Online,3,UCB,,SR", "policy 2: the cell is empty"),
        ('Bubeck4,MLE,5,independent,Online,1,"IE(1,7)"', "policy 1: '1,7' .* one number"),
        ("Bubeck4,MLE,5,independent,Online,1,IE(1e999)", "policy 1: .* finite"),
        ("Bubeck4,MLE,5,independent,Online,2,IE,UCB(-1)", "policy 2: .* at least 0"),
    ],
)
def test_one_fault_is_blamed_on_one_cell(read, line, message):
    with pytest.raises(ValueError, match=f"a bad cell.*\n  row 2, {message}"):
        read(HEADER, GOOD, line)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([GOOD, GOOD], "first row holds an experiment"),
        ([HEADER], "no experiment"),
        (["a,b", "1,2"], "too few columns"),
        (
            ["Problem,Prior,Budget,Noise,Belief,Offline,Number", "Easom,MLE,1,2,correlated,Online,1,IE"],
            "'Budget' stands",
        ),
    ],
)
def test_a_table_of_another_shape_is_refused(read, lines, message):
    with pytest.raises(ValueError, match=f"is no MOLTE sheet: .*{message}"):
        read(*lines)


def test_a_long_list_of_faults_is_cut_short(read):
    with pytest.raises(ValueError, match=r"(?s)30 bad cells.*row 20,.*\n  and 10 more$"):
        read(HEADER, *[GOOD.replace("SR", "RS?")] * 30)


@pytest.mark.skipif(not SHARED.is_dir(), reason="MOLTE's own sheets are not here")
def test_moltes_own_sheets_are_read_as_they_are():
    slide = molte.read_sheet(SHARED / "molte_slide_example.csv")
    assert [(row.problem, row.budget) for row in slide] == [
        ("PayloadD", 0.2),
        ("Branin", 10),
        ("Bubeck4", 5),
        ("GPR", 0.3),
    ]
    shipped = molte.read_sheet(SHARED / "molte_run_2017.xlsx")
    assert [(row.noise_level, row.budget, len(row.policies)) for row in shipped] == [(0.2, 0.3, 10)] * 9


def test_the_prior_file_reaches_only_the_rows_that_it_is_for(read, tmp_path):
    (file := tmp_path / "prior.csv").write_text("0,1,0,0,0\n1,0,1,0,0\n2,0,0,1,0\n3,0,0,0,1\n")
    particles, process, bubeck = (
        f"{name},Given,1,correlated,Offline,1,EXPL" for name in ("INanoparticleDesign", "GPR(50;0;4)", "Bubeck3")
    )
    problem = molte.problem_for(read(HEADER, particles, process, prior=file)[1])
    assert (problem.prior.beliefs(problem.kind, problem.trials(0, 0, 1), 0, 0).spread == 50).all()
    with pytest.raises(ValueError, match=r"row 2, Prior: .* is INanoparticleDesign's prior, not Bubeck3's"):
        read(HEADER, particles, bubeck, prior=file)
    with pytest.raises(ValueError, match=r"row 1, Prior: .* no row would read"):
        read(HEADER, process, prior=file)
