import pytest

from agglo._base.files import open_atomically, write_atomically
from support.platforms import needs_posix


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model"
    write_atomically(path, "old é")
    with pytest.raises(KeyboardInterrupt), open_atomically(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text(encoding="utf-8") == "old é"
    assert list(tmp_path.iterdir()) == [path]


@needs_posix
def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_missing_folder_is_reported_under_the_name_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent") as caught:
        write_atomically(tmp_path / "absent" / "model", "")
    assert caught.value.filename == str(tmp_path / "absent" / "model")
