"""A state directory is private, and the user's files in it are left alone."""

import stat

import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access import kubeconfig
from emulator.runtime.access.credentials import Access, access_to
from emulator.runtime.options import LiveOptions
from emulator.runtime.system import ports
from emulator.runtime.system.state_dir import journal_folder, state_dir
from emulator.runtime.system.state_files import remove_ready_file

ACCESS = Access(Endpoint("http://127.0.0.1:1"))


def put(folder, *names, text="mine"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def files(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def use(folder):
    with state_dir(folder), journal_folder(folder), kubeconfig.published(folder, ACCESS) as config:
        return config.read_text()


@pytest.mark.parametrize(
    "name",
    [
        *("format", "format/a", "kubeconfig", "kubeconfig-remote", "logs", "logs/etcd.log", "etcd/member/snap/db"),
        *("credentials/token", "journal/2026.md", "ray/notes"),
    ],
)
def test_a_name_that_is_taken_is_refused_and_nothing_is_written(tmp_path, name):
    put(tmp_path, name)
    with pytest.raises(InputError, match=f"^{tmp_path / name.split('/')[0]}: "):
        use(tmp_path)
    assert files(tmp_path) == {name: "mine"}


@pytest.mark.parametrize("name", ["kubeconfig", "etcd/notes", "logs/actors.json", "ray/ray_bootstrap_config.yaml"])
def test_a_file_that_the_user_adds_later_is_refused_too(tmp_path, name):
    use(tmp_path)
    put(tmp_path, name)
    with pytest.raises(InputError, match="schedlab needs this name"):
        use(tmp_path)
    assert files(tmp_path)[name] == "mine"


def test_the_users_key_and_ready_file_are_not_replaced(tmp_path):
    use(tmp_path)
    put(tmp_path, "credentials/server.key", "ready")
    with pytest.raises(InputError, match=r"server\.key"), ports.listen(0) as listener:
        access_to(listener, LiveOptions(tls=True), tmp_path)
    with pytest.raises(InputError, match="ready"):
        remove_ready_file(tmp_path)
    assert files(tmp_path) == {"format": "1\n", "credentials/server.key": "mine", "ready": "mine"}


def test_a_kubeconfig_that_the_user_puts_there_while_it_is_up_stays(tmp_path):
    with state_dir(tmp_path), kubeconfig.published(tmp_path, ACCESS):
        put(tmp_path, "kubeconfig", "kubeconfig-remote")
    assert files(tmp_path) == {"format": "1\n", "kubeconfig": "mine", "kubeconfig-remote": "mine"}


@pytest.mark.parametrize("others", [(), ("notes.md", "journal/2026.md")])
def test_a_directory_that_the_first_release_left_in_a_crash_is_reused_and_made_private(tmp_path, others):
    old = tmp_path / "old"
    put(old, "kubeconfig", text=use(tmp_path / "new").replace("namespace: default", "namespace: prod"))
    put(old, "format", text="1\n")
    put(old, "logs/actors.json", text='{"scheduler/a/0": 12, "controllers": 13}')
    put(old, "ray/ray_bootstrap_config.yaml", text="{}")
    put(old, "etcd/member/snap/db", "logs/etcd.log", "journal/0123456789abcdef/entries", *others)
    for path in (old, *old.iterdir()):
        path.chmod(0o755)
    kept = files(old).keys() - {"kubeconfig", "journal/0123456789abcdef/entries"}
    use(old)
    assert files(old).keys() == kept
    assert [mode(old / name) for name in ("etcd", "logs", "ray", "format")] == [0o700, 0o700, 0o700, 0o600]
    assert (mode(old), mode(tmp_path / "new")) == (0o755 if others else 0o700, 0o700)
