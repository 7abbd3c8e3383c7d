import pytest

from simulator import InputError
from simulator.experiments.dataset import Request, read_requests

SCHEMA = {
    "properties": {
        "code": {"type": "string"},
        "amount": {"$ref": "#/$defs/amount"},
        "is_paid": {"type": "boolean"},
        "due": {"type": "string", "format": "date"},
    },
    "$defs": {"amount": {"type": ["number", "null"]}},
}
CLEAN = 'prompt,code,amount,is_paid\n"Café, ""two""\nlines",007,12.5,true\nPlain,12,,false\n'
WANTED = (
    Request("1", 'Café, "two"\nlines', {"code": "007", "amount": 12.5, "is_paid": True}),
    Request("2", "Plain", {"code": "12", "amount": None, "is_paid": False}),
)


def read(tmp_path, content, name="data.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_requests(tmp_path / name, [SCHEMA])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").replace("é\t", "é,").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("é;", "é,"),
        "My requests,,,\n,,,\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("true", "TRUE").replace("prompt,code,amount,is_paid", '"Prompt", Code ,expected.amount,Is paid'),
        CLEAN.replace("is_paid", "is_paid,notes,").replace("true", "true,seen,").replace("false", "false,,"),
    ],
)
def test_csv_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == WANTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        ("text,code\na,b", 'column named "prompt"'),
        ("prompt,due\na,2027-03-15\nb,3/15/2027", "line 3, column 'due': '3/15/2027' does not fit"),
        ("prompt;amount\na;12,5", "'12,5' does not fit"),
        ("prompt;amount\na;1.234", "could be 1234 or 1.2340"),
        ("prompt,code\nHello, there,7", "line 2 has 3 cells and the header has 2"),
        ('prompt,code\n"Hello,7\nb,8', "line 2 is not valid CSV"),
        ("prompt,code,Code\na,b,c", "'Code' twice"),
        ("prompt,expected.cod\na,b", "no schema"),
        ("prompt,code\n,b", "line 2: .prompt. must be text"),
    ],
)
def test_ambiguous_csv_names_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_json_lines(tmp_path, caplog):
    text = '{"id": 7, "prompt": "a\u2028b", "expected": {"code": 1}, "group": "g"}\r\n\r\n{"prompt": "c", "expect": 1}'
    wanted = Request("7", "a\u2028b", {"code": 1}, "g"), Request("2", "c")
    assert read(tmp_path, text.encode("utf-16"), "data.jsonl") == wanted
    assert "'expect'" in caplog.text
    with pytest.raises(InputError, match="line 2 is not valid JSON"):
        read(tmp_path, '{"prompt": "a"}\n{"prompt": ', "data.jsonl")
    with pytest.raises(InputError, match="line 1: the expected amount is in quotes"):
        read(tmp_path, '{"prompt": "a", "expected": {"code": "3", "amount": "3"}}', "data.jsonl")
    read(tmp_path, '{"prompt": "a", "expected": {"due": "soon", "cod": 1}}', "data.jsonl")
    assert "no schema: 'cod'" in caplog.text and "no valid output has them: 'due'" in caplog.text
    with pytest.raises(InputError, match=r"line 1: .* half of a character"):
        read(tmp_path, r'{"prompt": "Cut \ud83d"}', "data.jsonl")
    with pytest.raises(InputError, match="save it as CSV"):
        read(tmp_path, b"PK", "data.xlsx")


def test_an_accent_saved_apart_from_its_letter_fits_an_enum(tmp_path):
    (tmp_path / "data.csv").write_text("prompt,city\nWhere?,Zu\u0308rich", encoding="utf-8")
    (request,) = read_requests(tmp_path / "data.csv", [{"properties": {"city": {"enum": ["Z\u00fcrich"]}}}])
    assert request.expected == {"city": "Z\u00fcrich"}


def test_a_cell_need_fit_only_one_of_the_schemas(tmp_path):
    (tmp_path / "data.csv").write_text("prompt,kind\nWhich?,other")
    schemas = [{"properties": {"kind": {"enum": options}}} for options in (["bug"], ["bug", "other"])]
    assert read_requests(tmp_path / "data.csv", schemas)[0].expected == {"kind": "other"}
