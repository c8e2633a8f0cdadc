import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from evinet.boards import image
from evinet.boards.chips import CHIPS
from evinet.errors import EvinetError
from tests.support.cabled_board import make_image

C3 = CHIPS["esp32c3"]


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file that a server on loopback gives as the official image."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.02,)).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(image, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    (tmp_path / "cache").mkdir()
    monkeypatch.setattr(image, "DOWNLOADS", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setitem(image.SHA256, "ESP32_GENERIC_C3", hashlib.sha256(make_image("esp32c3")).hexdigest())
    yield tmp_path / "ESP32_GENERIC_C3-20260824-v1.29.0.bin"
    server.shutdown()
    server.server_close()


def test_a_download_is_checked_and_then_cached(published):
    with pytest.raises(EvinetError, match=r"could not download .*--image"):
        image.download(C3)
    published.write_bytes(make_image("esp32c3")[:-1])
    with pytest.raises(EvinetError, match="is not the official image"):
        image.download(C3)
    published.write_bytes(make_image("esp32c3"))
    image.download(C3).write_bytes(b"damaged in the cache")
    image.download(C3)
    published.unlink()
    assert image.download(C3).read_bytes() == make_image("esp32c3")


def test_an_application_image_alone_is_refused(tmp_path):
    (tmp_path / "x.app-bin").write_bytes(make_image("esp32")[:24].ljust(100_000, b"\1"))
    with pytest.raises(EvinetError, match=r"not a whole image; .*/ESP32_GENERIC-\d+-v1.29.0.bin"):
        image.check_image(tmp_path / "x.app-bin", CHIPS["esp32"])


@pytest.mark.parametrize("chip", CHIPS)
def test_esptool_names_the_chip_and_writes_at_its_offset(plug, tmp_path, chip):
    board = plug(chip, micropython=None, over="socket")
    assert image.identify(board.port) == (CHIPS[chip], 4 << 20, None, None)
    (tmp_path / "image.bin").write_bytes(make_image(chip))
    image.check_image(tmp_path / "image.bin", CHIPS[chip])
    image.write_image(board.port, CHIPS[chip], tmp_path / "image.bin", erase=False)
    assert board.flash.find(make_image(chip)) == (0x1000 if chip in ("esp32", "esp32s2") else 0)


@pytest.mark.parametrize(("fuses", "name"), [(1, "ESP32_GENERIC_S3-SPIRAM_OCT-"), (2, "ESP32_GENERIC_S3-2")])
def test_an_s3_gets_the_image_for_its_kind_of_psram(plug, fuses, name):
    board = plug("esp32s3", micropython=None, over="socket")
    board.psram_code = fuses
    found = image.identify(board.port)
    assert all(name in image.image_url(found.with_its_psram(asked)) for asked in (False, True))
    assert image.can_download(found.with_its_psram(False))


def test_a_chip_without_wifi_is_refused(plug):
    with pytest.raises(EvinetError, match="cannot run on 'ESP32-H2'"):
        image.identify(plug("esp32h2", micropython=None, over="socket").port)
