"""Every layout gives the trials that the notation does, or says what is ambiguous."""

from io import StringIO

import pandas as pd
import pytest

from causal_theories.errors import BadInput, TooLarge, UnknownName
from causal_theories.evidence.trials import Trials
from causal_theories.files import FileWarning, participant_column, read_trials

pytestmark = pytest.mark.filterwarnings("error")

FOUR = "BC+ {}- A- AC?"


def read(content, **options):
    return read_trials(StringIO(content), **options)


def same(trials, notation):
    return list(trials.rows()) == list(Trials.of(notation).rows())


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('objects,outcome\n"B, C",1\n,0\nA,0\n"A,C",', {}),
        ("Blocks,Machine Lit\nB;C,on\n,off\nA,off\nA|C,NA", {}),
        ("objects;result\n['B', 'C'];+\n[];−\n('A',);-\n['A' 'C'];?", {}),
        ('objects\teffect\nc("B", "C")\tT\ncharacter(0)\tF\nA\tF\n{A, C}\tNA', {}),
        ("objects,outcome\nBC,1.0\n,0.0\nA,0.0\nAC,", {"separator": ""}),
        ("objects,outcome\nB + C,yes\n,no\nA,no\nA+C,", {"separator": "+"}),
        (
            "put;rang\nB C;VRAI\n;FAUX\nA;FAUX\nA C;",
            {"objects": "PUT", "outcome": "rang", "separator": " "},
        ),
        ("objects,outcome\n011,1\n000,0\n100,0\n101,", {"bits": True}),
        (
            "objects;outcome\n[0, 1, 1];1\n[0, 0, 0];0\n[1, 0, 0];0\n[1, 0, 1];",
            {"bits": list("ABC")},
        ),
        ("A,B,C,sure,outcome\n0,1,1,1,1\n0,0,0,1,0\n1,0,0,0,0\n1,0,1,1,", {"objects": list("ABC")}),
        ("A,B,C,outcome\n,1,1,1\n,,,0\n1,,,0\n1,,1,", {"objects": list("ABC")}),
        ('{"objects": [["B", "C"], [], ["A"], ["A", "C"]], "outcome": [1, 0, 0, null]}', {}),
        ("# the pilot\nBC+ {}-\nA-; AC?", {}),
    ],
)
def test_layouts(content, options):
    assert same(read(content, **options), FOUR)


def test_a_dataframe_may_hold_lists_and_floats():
    placed = [["B", "C"], [], ("A",), {"C", "A"}]
    frame = pd.DataFrame({"objects": placed, "outcome": [1, 0, 0, None], "rt": [1.5, 2, 3, 4]})
    trials = read_trials(frame)
    assert same(trials, FOUR)
    assert trials.extra["rt"].tolist() == [1.5, 2, 3, 4]


def test_names_stay_as_typed():
    trials = read("objects,outcome\n007,1\nNA,0\nA,1\nWürfel,1\nLED,0\nred block,1\nNA,")
    assert same(trials, "{007}+ {NA}- A+ {Würfel}+ {LED}- {red block}+ {NA}?")


def test_quoted_names_keep_their_commas_and_escapes():
    trials = read(r'{"objects": ["big, red", "W\u00fcrfel", "say \"hi\""], "outcome": true}')
    assert trials.distinct[0].names == ("big, red", "Würfel", 'say "hi"')


def test_numbered_objects():
    assert same(read('objects,outcome\n"[0, 10]",1\n[1 2],0'), "{0, 10}+ {1, 2}-")


def test_an_object_with_a_column_counts_even_if_never_placed():
    assert read("A,B,outcome\n1,0,1", objects=["A", "B"]).names == ("A", "B")
    assert read("objects,outcome\n100,1", bits=True).names == ("A", "B", "C")


def test_other_columns_split_the_trials():
    trials = read("Subject ID,objects,outcome\n007,A,1\n7,B,0\n007,B,1")
    assert participant_column(trials) == "Subject ID"
    groups = dict(trials.groupby("Subject ID"))
    assert list(groups) == ["007", "7"]
    assert same(groups["007"], "A+ B+")
    assert groups["7"].names == ("A", "B")
    assert participant_column(Trials.of("A+")) is None
    with pytest.raises(BadInput, match="'user', 'subject'"):
        participant_column(read("user,subject,objects,outcome\n1,2,A,1\n1,3,A,1"))


def test_other_records_are_left_out_aloud():
    log = (
        '{"event": "start", "objects": ["A", "B"]}\n\n{"event": "try", "objects": ["A"], "lit": 1}'
    )
    with pytest.warns(FileWarning, match="1 of 2 rows.*line 1"):
        assert same(read(log), "A+")
    assert same(read(log, where={"Event": "try"}), "A+")
    with pytest.warns(FileWarning, match="2 of 3 rows.*row 2"):
        assert same(read("event,objects,outcome\nintro,,\nquiz,NA,NA\ntry,A,1"), "A+")
    with pytest.raises(UnknownName, match="Did you mean 'try'"):
        read(log, where={"event": "tri"})


def test_doubtful_names_get_a_warning():
    with pytest.warns(FileWarning, match="row 3.*'p1'.*'P1'"):
        read("participant,objects,outcome\nP1,A,1\np1,A,0")


def test_counts():
    assert same(read("objects,outcome,Count\nA,1,1000000000\nB,0,2"), "A+*1000000000 B-*2")
    assert same(read("objects,outcome,n\nA,1,5", counts=False), "A+")
    assert same(read("A+ B+*2 C+*3"), "A+ B+*2 C+*3")
    assert same(
        read("objects,lit,dark\nA,6,2\n,1,7", counts=["lit", "dark"]), "A+*6 A-*2 {}+ {}-*7"
    )
    tables = read("dose,a,b,c,d\nlow,6,2,1,7\nhigh,8,1,3,5", counts=list("abcd"))
    assert same(dict(tables.groupby("dose"))["high"], "{cause}+*8 {cause}- {}+*3 {}-*5")


@pytest.mark.parametrize("content", ["A+*999999999999", "objects,outcome,n\nA,1,999999999999"])
def test_repeats_have_a_limit(content):
    with pytest.raises(TooLarge, match="1,000,000,000"):
        read(content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("x,y,do_x,do_y\n1,1,1,0\n0,,-1,0\n0,1,0,0\n1,0,0,-1", {}),
        ("x,x int,y,y int\nyes,forced on,yes,free\nno,off,,free\nno,,yes,\nyes,,no,Off", {}),
        (
            "x,y,set x,do(y)\n1,1,true,false\n0,,true,false\n0,1,false,false\n1,0,false,true",
            {"variables": ["x", "y"], "do": {"x": "set x"}},
        ),
    ],
)
def test_graph_trials(content, options):
    expected = Trials(
        {"x": [1, 0, 0, 1], "y": [1, None, 1, 0]}, do={"x": [1, 1, 0, 0], "y": [0, 0, 0, 1]}
    )
    assert list(read(content, **options)) == list(expected)


def test_graph_trials_with_counts_and_a_hidden_variable():
    content = "drug,cured,n,site\n1,1,18,north\n0,1,6,south"
    trials = read(content, variables=["drug", "cured"], do=["drug"], hidden=["gene"])
    assert {str(trial): n for trial, n in trials.tally.items()} == {
        "do(drug=1), cured=1": 18,
        "do(drug=0), cured=1": 6,
    }
    assert (trials.names, trials.hidden) == (("drug", "cured", "gene"), ("gene",))
    assert list(trials.extra) == ["site"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Pilot\n\nobjects,outcome\nA,1\n\nB,2", {}, "row 6, column 'outcome' has '2'.*yes/no"),
        ("objects,outcome\nA,1\nnone,0", {}, "row 3.*leave the cell blank"),
        ("objects,outcome\nA,maybe", {}, "row 2.*'maybe'"),
        ("objects,outcome\nA,1\nB,0\nC,-", {}, "row 4.*no or missing"),
        ("objects,outcome,result\nA,1,0", {}, "'outcome', 'result'.*outcome="),
        ("objects,rang\nA,1", {}, "'rang'.*outcome="),
        ("objects,rang\nA,1", {"outcome": "rung"}, "Did you mean 'rang'"),
        ("objects,outcome\nRed,1\nred,0", {}, "row 3.*'Red' and 'red'"),
        ('objects,outcome\n"A, B",1\nAB,1', {}, "row 3.*A and B.*separator=''"),
        ("objects,outcome\nAB,1\nA,1", {}, "row 2.*separator=''"),
        ("objects,outcome\nred blue,1\nred,1", {}, "row 2.*separator=' '"),
        ("objects,outcome\n12,1\n1,1\n2,0", {}, "row 2.*1 and 2"),
        ("objects,outcome\n110,1\n001,0", {}, "bits=True"),
        ("objects,outcome\n110,1\n1,0", {"bits": True}, "row 3.*leading"),
        ("A,outcome\n1,1\n0,0", {"objects": "A"}, r"objects=\['A'\]"),
        ("trial,A,B,rt,outcome\n1,1,0,350,1", {}, r"objects=\['A', 'B'\]"),
        ("A,B,outcome\n1,0,1\n1,,1", {"objects": ["A", "B"]}, "row 3, column 'B' is blank"),
        ('objects,outcome\n"A, A",1', {}, "row 2.*twice"),
        ("objects,outcome\n[A,1", {}, "row 2.*close every bracket"),
        ("objects,outcome\n[A],1\n,0", {}, r"row 3.*\[\]"),
        ('{"objects": "A", "outcome": 1}\n{"outcome": 0}', {}, "line 2.*no such cell"),
        ("objects;outcome;count\nA;1;1.000", {}, "row 2.*thousands"),
        ("objects,outcome,count\nA,1,2.5", {}, "row 2.*whole number"),
        ("n,objects,outcome\n1,A,1\n2,B,1\n3,A,0", {}, "counts=False"),
        ("objects;count;outcome\nA, B;2;1\nA;1;0\nB;1;0", {}, "the objects placed"),
        ("x,set_x\n1,1", {"variables": ["x"]}, "'set_x'.*do="),
        ("x,y,do_x\n1,1,1\n1,0,1\n1,o,1", {}, "variables="),
        ("x,do_x\n0,1", {}, "row 2, column 'do_x'.*opposite"),
        ("x,do_x\n0,0\n1,", {}, "row 2.*forced off or free"),
        ("x,do_x\n,1", {}, "row 2, column 'x' is blank"),
        ("x,y,do_x\n1,1,1", {}, r"variables=\['x', 'y'\]"),
        ("x,y,intervention\n1,1,x", {"variables": ["x", "y"]}, "'intervention'.*do_x"),
        ("AB+\nab+", {}, "the input.*line 2"),
    ],
)
def test_ambiguity_is_refused(content, options, message):
    with pytest.raises(BadInput, match=message):
        read(content, **options)


def test_a_separator_settles_a_doubtful_name():
    assert same(read("objects,outcome\nAB,1\nA,1\nB,0", separator=","), "{AB}+ A+ B-")


def test_one_column_can_name_the_forced_variables():
    text = 'intervened,x,y\nx,0,1\n"x, y",1,0\nnone,1,1\n,0,0\n'
    with pytest.raises(BadInput, match="pass do='intervened'"):
        read_trials(StringIO(text), variables=["x", "y"])
    trials = read_trials(StringIO(text), variables=["x", "y"], do="intervened")
    assert list(map(str, trials)) == ["do(x=0), y=1", "do(x=1), do(y=0)", "x=1, y=1", "x=0, y=0"]
    with pytest.raises(UnknownName, match=r"row 6.*'z'"):
        read_trials(StringIO(text + "z,0,0\n"), variables=["x", "y"], do="intervened")


def test_a_file_name_given_as_notation_points_to_the_reader():
    with pytest.raises(BadInput, match="read_trials"):
        Trials.of("agent.jsonl")


def test_states_are_read_as_written():
    def read(rows):
        return read_trials(StringIO(f"x;y;do_x;do_y\n{rows}"), states=True)

    first, second = read("none;2,0;true;\nf;;;")
    assert (first.do, first.seen) == ((("x", "none"),), (("y", 2),))
    assert (second.do, second.seen) == ((), (("x", "f"),))
    for rows in ("high;1;-1;0", "no;1;1;0\nyes;1;1;0", "high;0;0;1"):
        with pytest.raises(BadInput, match=r"row 2.*opposite value"):
            read(rows)
    with pytest.raises(BadInput, match=r"row 2.*Give the value"):
        read(";1;true;")
    with pytest.raises(BadInput, match="states= is for graph trials"):
        read_trials(StringIO("objects,outcome\nA,1"), states=True)
