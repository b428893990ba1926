import pytest

from GliomaLib.errors import GliomaError
from GliomaLib.imaging.tables import append_row, read_table, write_table

CLEAN = "case,age,labels\nMüller,52.5,1 3\nb,,3\n"
SAVED = {
    "clean": CLEAN.encode(),
    "Excel UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "German Excel": "Case;Age;Labels\r\nMüller;52,5;1,3\r\nb;;3,0\r\n;;\r\n".encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "titled and padded": 'sep=,\nOur cohort,,\n\n case , AGE,labels,,\n"Müller" ,52.5, "1, 3",,\n\nb,,3.0'.encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_spreadsheets_save_them_read_the_same(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(SAVED[form])
    rows = read_table(tmp_path / "t.csv", ["case"])
    assert [(row.text("case"), row.number("age"), row.labels("labels")) for row in rows] == [
        ("Müller", 52.5, (1, 3)),
        ("b", None, (3,)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name\na", "no header line with case"),
        (b"PK\x03\x04\x00\x00\xff", "save it as CSV"),
        (b"case,age\na,1,3", "line 2 has more cells"),
        (b"case,age,Age\na,1,2", "two columns named age"),
        (b"case,age\na,1.234", "line 2: age is '1.234'"),
    ],
)
def test_an_unclear_table_gets_a_message(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(GliomaError, match=message):
        read_table(tmp_path / "t.csv", ["case"])[0].number("age")


def test_other_spellings_of_columns_are_understood(tmp_path):
    (tmp_path / "t.csv").write_text("Case,T1ce,Edema labels\na,b,2")
    assert read_table(tmp_path / "t.csv", ["case"])[0].cells == {"case": "a", "t1c": "b", "oedema_labels": "2"}


def test_text_that_looks_like_a_formula_stays_text_and_comes_back(tmp_path):
    write_table(tmp_path / "t.csv", [{"case": "=1+1", "change": -2.5}])
    assert "'=1+1,-2.5" in (tmp_path / "t.csv").read_text(encoding="utf-8")
    assert read_table(tmp_path / "t.csv", ["case"])[0].text("case") == "=1+1"


def test_appending_keeps_all_that_the_user_wrote(tmp_path):
    (tmp_path / "t.csv").write_bytes("Étude;\nCase;Note\na;à revoir\n".encode("cp1252"))
    append_row(tmp_path / "t.csv", ["case"], {"case": "b", "age": 3})
    assert (tmp_path / "t.csv").read_text(encoding="utf-8-sig").split("\n") == [
        "Étude;",
        "Case;Note;age",
        "a;à revoir",
        "b;;3",
        "",
    ]
