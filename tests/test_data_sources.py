"""Named sources: on disk, packed or not, and downloaded from a loopback server."""

import gzip
import hashlib
import io
import os
import shutil
import ssl
import subprocess
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pooch
import pytest

from atrbm import AtrbmError
from atrbm.data import NAMES, Unavailable, fetch, load
from atrbm.data.sources import SOURCES

RATINGS = b"A1,B000000001,5.0,1300000000\nA2,B000000001,2.0,1400000000\n"
META = b"{'asin': 'B000000001', 'categories': [['Books', 'Poetry']]}\n"
CSV, GZ = "ratings_Kindle_Store.csv", "meta_Kindle_Store.json.gz"
FLAGS = "|".join("1" if at in (0, 4, 18) else "0" for at in range(19))
MOVIELENS = {
    "ml-100k": {
        "u.data": "1\t2\t5\t881250949\n3\t2\t1\t881250950\n",
        "u.item": f'2|"Misérables", Les (1995)|01-Jan-1995||url|{FLAGS}\n',
    },
    "ml-1m": {
        "ratings.dat": "1::2::5::881250949\n3::2::1::881250950\n",
        "movies.dat": '2::"Misérables", Les (1995)::Western|Children\'s\n',
    },
}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def zipped(name, files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member, text in files.items():
            archive.writestr(f"{name}/{member}", text.encode("latin-1"))
    return buffer.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Every source points at a local server, which gives `answers` in turn, the last for ever."""
    answers = {CSV: [RATINGS], GZ: [gzip.compress(META)]}
    asked, encoded = [], set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path[1:])
            queue = answers.get(self.path[1:], [404])
            answer = queue.pop(0) if len(queue) > 1 else queue[0]
            if isinstance(answer, int):
                return self.send_error(answer)
            content, promised = answer if isinstance(answer, tuple) else (answer, len(answer))
            self.send_response(200)
            self.send_header("Content-Length", str(promised))
            if self.path[1:] in encoded:
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"

    def pin(name, **changes):
        monkeypatch.setitem(SOURCES, name, replace(SOURCES[name], **changes))

    for name in list(SOURCES):
        pin(name, url=url)
    pin("kindle", sha256={CSV: sha256(RATINGS)})
    data, cache = tmp_path / "data", tmp_path / "cache"
    settings = {"ATRBM_DATA": data, "ATRBM_CACHE": cache, "no_proxy": "127.0.0.1"}
    for variable, value in (settings | {"ATRBM_OFFLINE": "", "ATRBM_TRUST_FILES": ""}).items():
        monkeypatch.setenv(variable, str(value))
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda _: None))
    yield SimpleNamespace(
        url=url, answers=answers, asked=asked, encoded=encoded, data=data, cache=cache, pin=pin
    )
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("umask", [0o022, 0o002])
def test_others_can_read_a_shared_cache(site, umask, monkeypatch):
    monkeypatch.setattr("atrbm.data.cache.MIN_BYTES", 0)
    before = os.umask(umask)
    try:
        load("kindle")
    finally:
        os.umask(before)
    modes = {path.stat().st_mode & 0o777 for path in site.cache.rglob("*")}
    assert modes == {0o666 & ~umask, 0o777 & ~umask}


@pytest.mark.parametrize("pinned", [False, True])
def test_a_server_may_call_gzip_the_content_encoding(site, pinned):
    (packed,) = site.answers[GZ]
    site.answers[CSV] = [gzip.compress(RATINGS)]
    site.encoded.update([CSV, GZ])
    if pinned:
        site.pin("kindle", sha256={CSV: sha256(RATINGS), GZ: sha256(packed)})
    folder = fetch("kindle")
    assert [(folder / name).read_bytes() for name in (CSV, GZ)] == [RATINGS, packed]


def test_downloads_once_with_progress(site, capsys):
    assert fetch("kindle") == site.cache / "kindle"
    assert "100%" in capsys.readouterr().err
    data = load("kindle")
    assert (data.name, data.source, data.tag_names) == ("kindle", "kindle", ("Books", "Poetry"))
    assert sha256(site.answers[GZ][0]) in data.notes[0]
    assert site.asked == [CSV, GZ]
    assert not site.data.exists()


def test_retries(site):
    site.answers[CSV][:0] = [503, (RATINGS[:20], len(RATINGS))]
    site.answers[GZ][:0] = [b"<html>Sign in</html>"]
    assert len(load("kindle").ratings) == 2
    assert site.asked == [CSV] * 3 + [GZ] * 2


@pytest.mark.parametrize(
    ("name", "answer", "kind", "message"),
    [
        (CSV, 404, Unavailable, "HTTP 404"),
        (CSV, (RATINGS[:20], len(RATINGS)), Unavailable, "could not be downloaded"),
        (CSV, RATINGS[:29], Unavailable, "wrong checksum"),
        (GZ, gzip.compress(META)[:-4], Unavailable, "wrong checksum"),
        (CSV, b"<html>Sign in to use this network</html>", Unavailable, "a proxy may send"),
        (GZ, b"", Unavailable, "wrong checksum"),
    ],
    ids=lambda _: "",
)
def test_a_bad_download_is_never_kept(site, name, answer, kind, message):
    site.answers[name] = [answer]
    with pytest.raises(AtrbmError, match=message) as caught:
        fetch("kindle")
    assert type(caught.value) is kind
    assert site.url + name in str(caught.value)
    assert os.listdir(site.cache / "kindle") == ([CSV] if name == GZ else [])


@pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl to make a certificate")
def test_a_refused_certificate_is_called_that(site, tmp_path, monkeypatch):
    key, request, certificate = (str(tmp_path / name) for name in ("key", "request", "certificate"))
    for command in (
        f"req -new -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout {key} -out {request}",
        f"x509 -req -in {request} -signkey {key} -days 0 -out {certificate}",
    ):
        subprocess.run(["openssl", *command.split()], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}/"
        monkeypatch.setitem(SOURCES, "kindle", replace(SOURCES["kindle"], url=url))
        with pytest.raises(
            Unavailable, match=r"certificate was refused: (self|certificate has exp)"
        ):
            fetch("kindle")
        server.shutdown()


def test_offline_names_addresses_files_and_folder(site, monkeypatch):
    monkeypatch.setenv("ATRBM_OFFLINE", "1")
    with pytest.raises(Unavailable) as caught:
        load("kindle")
    message = str(caught.value)
    assert all(
        part in message for part in (site.url + CSV, site.url + GZ, str(site.data / "kindle"))
    )
    assert "\n" not in message and not site.asked


def test_a_damaged_download_is_replaced_or_reported(site, monkeypatch):
    path = fetch("kindle") / CSV
    path.write_bytes(RATINGS[:29])
    assert len(load("kindle").ratings) == 2
    path.write_bytes(RATINGS[:29])
    monkeypatch.setenv("ATRBM_OFFLINE", "1")
    with pytest.raises(AtrbmError, match="cut off") as caught:
        load("kindle")
    assert not isinstance(caught.value, Unavailable)


@pytest.mark.parametrize("folder", ["kindle", "."])
@pytest.mark.parametrize(
    "files",
    [{CSV: RATINGS, GZ[:-3]: META}, {f"{CSV}.gz": gzip.compress(RATINGS), GZ: gzip.compress(META)}],
    ids=["unpacked", "packed"],
)
def test_files_put_in_place_by_hand(site, folder, files):
    for name, content in files.items():
        put(site.data / folder / name, content)
    assert load("kindle").ratings.rating.tolist() == [5, 2]
    assert not site.asked and sorted(os.listdir(site.data / folder)) == sorted(files)


def test_a_wrong_file_by_hand_needs_trust_and_is_then_declared(site, monkeypatch):
    put(site.data / "kindle" / CSV, RATINGS[:29])
    with pytest.raises(AtrbmError, match="SHA-256 differs") as caught:
        load("kindle")
    assert not isinstance(caught.value, Unavailable)
    monkeypatch.setenv("ATRBM_TRUST_FILES", "1")
    assert "NOT the published kindle file" in load("kindle").notes[0]


def test_fetch_notices_a_cut_off_file_with_no_pin(site):
    put(site.data / "kindle" / GZ, gzip.compress(META)[:-4])
    with pytest.raises(AtrbmError, match=f"{GZ} is cut off"):
        fetch("kindle")


@pytest.mark.parametrize("name", MOVIELENS)
@pytest.mark.parametrize("way", ["download", "zip", "other zip", "unpacked", "nested", "path"])
def test_movielens(site, name, way):
    files = MOVIELENS[name]
    archive = zipped(name, files)
    lines = {member: text.count("\n") for member, text in files.items()}
    site.pin(name, sha256={f"{name}.zip": sha256(archive)}, lines=lines)
    if way == "download":
        site.answers[f"{name}.zip"] = [archive]
    elif "zip" in way:
        put(site.data / f"{name}.zip", archive if way == "zip" else zipped("again", files))
    else:
        folder = site.data / name / (name if way == "nested" else "")
        for member, text in files.items():
            put(folder / member, text.encode("latin-1"))
    data = load(site.data / name if way == "path" else name)
    assert data.ratings.to_numpy().tolist() == [["1", "2", 5, 881250949], ["3", "2", 1, 881250950]]
    assert data.items.title.tolist() == ['"Misérables", Les (1995)']
    assert data.tag_names == ("Children's", "Western")
    assert (data.name, data.source) == (name, None if way == "path" else name)
    assert bool(data.notes) == (way in ("other zip", "unpacked", "nested"))
    assert len(site.asked) == (way == "download")


def test_unpacked_files_must_have_all_their_lines(site):
    for member, text in MOVIELENS["ml-100k"].items():
        put(site.data / "ml-100k" / member, text.encode("latin-1"))
    with pytest.raises(AtrbmError, match="it has 2 lines, not 100,000"):
        load("ml-100k")


def test_own_ratings_never_pass_for_a_named_source(site, monkeypatch):
    for folder in (site.data, site.data.parent / "simulated"):
        put(folder / "ratings.csv", b"user,item,rating\nu,i,4\n")
    with pytest.raises(Unavailable, match=r"ml-latest-small\.zip"):
        load("ml-latest-small")
    monkeypatch.chdir(site.data.parent)
    assert (load("./simulated").source, load("simulated").source) == (None, "simulated")


def test_wrong_names(site):
    with pytest.raises(AtrbmError, match=r"unknown data set 'x'; choose from .*ml-1m"):
        fetch("x")
    with pytest.raises(AtrbmError, match="nothing to fetch"):
        fetch(NAMES[-1])
    with pytest.raises(AtrbmError, match="for your own files"):
        load("kindle", {"user": "x"})


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("ml-latest-small", (100_836, 610, 9_742, 9_708, 19, 100_789)),
        ("cds-20core", (107_517, 2_230, 2_672, 1_393, 122, 53_628)),
    ],
)
def test_real_data(name, counts, monkeypatch):
    monkeypatch.setenv("ATRBM_OFFLINE", "1")
    try:
        data = load(name)
    except Unavailable:
        pytest.skip(f"{name} is not on disk")
    sizes = (len(data.ratings), len(data.users), len(data.items))
    tags = (data.tagged.sum(), len(data.tag_names), data.tagged[data.item_codes].sum())
    assert (*sizes, *tags) == counts
    assert not data.items.title.str.contains("<span").any()
