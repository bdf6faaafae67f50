"""keygen, verify and sign, and the places that a key comes from."""

import ctypes.util
import os
import pty
import re
import select
import subprocess
import termios
from pathlib import Path

import pytest
from release_support import (
    HEADER_AT,
    KEY,
    SIGNATURES_AT,
    TRUST,
    built_project,
    copy_of,
    flip,
    need_programs,
    read,
    rebuild,
    tool,
    wait_until,
)
from support import KBAKE, ROOT, scale_manifest

PASSPHRASE = "correct horse"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = built_project(tmp_path_factory.mktemp("original"), scale_manifest(generation=5))
    rebuild(project, "unsigned.kba")
    project.run("keygen", "-o", "new")
    return project


@pytest.fixture
def built(original, tmp_path):
    return copy_of(original, tmp_path)


def verdict(project, archive, *words):
    result = project.json("verify", archive, *(words or TRUST), status=None)
    return result.get("status", "ok")


def sign(project, key, **options):
    return project.run("sign", "unsigned.kba", "-o", "b.kba", "--key", key, **options)


def lock_key(project):
    need_programs("openssl")
    tool(
        project,
        "openssl",
        "pkey",
        "-in",
        "key.key",
        "-aes256",
        "-passout",
        f"pass:{PASSPHRASE}",
        "-out",
        "locked",
    )


def test_keygen_writes_what_openssl_writes_and_takes_what_it_makes(built):
    need_programs("openssl")
    assert tool(built, "openssl", "pkey", "-in", "new.key").encode() == read(built, "new.key")
    assert tool(built, "openssl", "pkey", "-in", "new.key", "-pubout").encode() == read(built, "new.pub")
    tool(built, "openssl", "genpkey", "-algorithm", "ed25519", "-out", "own.key")
    tool(built, "openssl", "pkey", "-in", "own.key", "-pubout", "-out", "own.pub")
    sign(built, "own.key")
    assert verdict(built, "b.kba", "--trust", "own.pub") == "ok"


def test_keygen_keeps_a_key_private_and_never_overwrites_it(project):
    before = read(project, "key.key")
    assert (project.dir / "key.key").stat().st_mode & 0o077 == 0
    assert "never overwritten" in project.run("keygen", "-o", "key", status=1).stderr
    assert read(project, "key.key") == before


def test_unsigned_wrongly_signed_and_altered_archives_are_told_apart(built):
    def loaded(archive):
        return built.resolve("scale", "sm_80", "--no-compile", archive=archive, status=1)["status"]

    sign(built, "new.key")
    assert verdict(built, "unsigned.kba") == loaded("unsigned.kba") == "KBAKE_ERROR_UNSIGNED"
    assert verdict(built, "b.kba") == loaded("b.kba") == "KBAKE_ERROR_UNTRUSTED"
    flip(built, "a.kba", HEADER_AT + 30)
    assert verdict(built, "a.kba") == loaded("a.kba") == "KBAKE_ERROR_ALTERED"


def test_verify_and_sign_notice_a_change_anywhere(built):
    whole = read(built, "a.kba")
    for offset in [*range(0, len(whole), 251), SIGNATURES_AT + 40, SIGNATURES_AT + 110, len(whole) - 1]:
        built.write("bad.kba", whole)
        flip(built, "bad.kba", offset)
        before = read(built, "bad.kba")
        built.run("verify", "bad.kba", *TRUST, status=1)
        built.run("sign", "bad.kba", "--key", "new.key", status=1)
        assert read(built, "bad.kba") == before, offset
    assert not list(built.dir.glob(".kbake-tmp-*"))


def test_a_name_and_a_least_generation_can_be_demanded(built):
    assert verdict(built, "a.kba", *TRUST, "--name", "test", "--min-generation", "5") == "ok"
    assert built.resolve("scale", "sm_80", "--name", "test", "--min-generation", "5")["origin"] == "archive"
    for demand in (("--name", "other"), ("--min-generation", "6")):
        assert verdict(built, "a.kba", *TRUST, *demand) == "KBAKE_ERROR_POLICY"
        assert built.resolve("scale", "sm_80", *demand, status=1)["status"] == "KBAKE_ERROR_POLICY"
    rebuild(built, "b.kba", "--generation", "6", *KEY)
    assert verdict(built, "b.kba", *TRUST, "--min-generation", "6") == "ok"


def test_signing_later_equals_building_with_the_key(built):
    sign(built, "key.key", env={"KBAKE_NVRTC": "none", "KBAKE_NVCC": "none"})
    assert read(built, "b.kba") == read(built, "a.kba")
    built.run("sign", "b.kba", *KEY)
    assert read(built, "b.kba") == read(built, "a.kba")


def test_signing_in_place_keeps_the_mode_and_a_link(built):
    (built.dir / "unsigned.kba").chmod(0o640)
    (built.dir / "link.kba").symlink_to("unsigned.kba")
    built.run("sign", "link.kba", *KEY)
    assert (built.dir / "link.kba").is_symlink()
    assert (built.dir / "unsigned.kba").stat().st_mode & 0o777 == 0o640
    assert read(built, "unsigned.kba") == read(built, "a.kba")


def test_keys_rotate(built):
    old, new = built.json("sign", "a.kba", *TRUST, "--key", "new.key")["key_ids"]
    rebuild(built, "both.kba", *KEY, "--key", "new.key")
    assert read(built, "a.kba") == read(built, "both.kba")
    assert verdict(built, "a.kba") == verdict(built, "a.kba", "--trust", "new.pub") == "ok"

    assert built.json("sign", "a.kba", "--remove", old)["key_ids"] == [new]
    sign(built, "new.key")
    assert read(built, "a.kba") == read(built, "b.kba")
    assert verdict(built, "a.kba") == "KBAKE_ERROR_UNTRUSTED"
    built.write("two.pub", read(built, "key.pub") + read(built, "new.pub"))
    assert verdict(built, "a.kba", *TRUST, "--trust", "new.pub") == "ok"
    assert verdict(built, "a.kba", "--trust", "two.pub") == "ok"
    assert f"no signature is by key {old}" in built.run("sign", "a.kba", "--remove", old, status=1).stderr


def test_sign_can_demand_an_earlier_signature(built):
    for archive, cause in (("unsigned.kba", "unsigned"), ("a.kba", "not trusted")):
        assert cause in built.run("sign", archive, "--trust", "new.pub", "--key", "new.key", status=1).stderr


def test_a_ninth_signature_is_refused(built):
    for i in range(7):
        built.run("keygen", "-o", i)
        built.run("sign", "a.kba", "--key", f"{i}.key")
    assert "at most 8" in built.run("sign", "a.kba", "--key", "new.key", status=1).stderr
    assert len(built.json("verify", "a.kba", "--trust", "6.pub")["signatures"]) == 8


def test_a_key_in_a_variable_signs_and_no_compiler_inherits_it(built):
    spy = built.write("spy.sh", f"#!/bin/sh\nenv >> '{built.dir}/seen'\nexec \"$@\"\n")
    spy.chmod(0o755)
    secrets = {"SECRET": read(built, "key.key").decode(), "KBAKE_KEY_PASSPHRASE": PASSPHRASE}
    built.run("build", "kbake.json", "-o", "b.kba", "--key", "env:SECRET", "--prefix", spy, env=secrets)
    assert read(built, "b.kba") == read(built, "a.kba")
    seen = read(built, "seen").decode()
    assert "PATH=" in seen
    assert "SECRET=" not in seen
    assert PASSPHRASE not in seen


@pytest.mark.parametrize("scheme", ["", "file:"])
def test_an_encrypted_key_takes_its_passphrase_from_the_environment(built, scheme):
    lock_key(built)
    key = f"{scheme}{built.dir}/locked"
    assert "wrong passphrase" in sign(built, key, env={"KBAKE_KEY_PASSPHRASE": "staple"}, status=1).stderr
    words = [KBAKE, "sign", "unsigned.kba", "--key", key]
    unasked = subprocess.run(words, cwd=built.dir, input="", capture_output=True, text=True, check=False)
    assert "set KBAKE_KEY_PASSPHRASE" in unasked.stderr
    sign(built, key, env={"KBAKE_KEY_PASSPHRASE": PASSPHRASE})
    assert read(built, "b.kba") == read(built, "a.kba")


def test_a_terminal_is_asked_for_the_passphrase_with_no_echo(built):
    lock_key(built)
    ours, theirs = pty.openpty()
    words = [KBAKE, "sign", "unsigned.kba", "--key", "locked"]
    with subprocess.Popen(
        words, cwd=built.dir, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    ) as process:
        shown = b""
        while b"wrote" not in shown and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 1000)
            if shown.endswith(b"for locked: "):
                wait_until(lambda: not termios.tcgetattr(theirs)[3] & termios.ECHO)
                os.write(ours, PASSPHRASE.encode() + b"\n")
        os.close(ours)
        os.close(theirs)
    assert process.returncode == 0, shown
    assert PASSPHRASE.encode() not in shown
    assert read(built, "unsigned.kba") == read(built, "a.kba")


def test_a_bad_key_is_named_with_the_cause_and_no_secret_is_shown(built):
    need_programs("openssl")
    tool(built, "openssl", "genpkey", "-algorithm", "ed448", "-out", "ed448.key")
    secret = read(built, "key.key").decode()
    for key, cause in [
        ("key.pub", "key.pub: this is a public key"),
        ("kbake.json", "kbake.json: no readable PEM private key"),
        ("absent.key", "absent.key"),
        ("ed448.key", "ed448.key: not an Ed25519 key"),
        ("env:ABSENT", "env:ABSENT: the variable is not set"),
        (f"file:{built.dir}/key.pub", "no private key there"),
        ("nowhere:key?pin-value=s3cret", "nowhere:key?pin-value=...: neither a file nor a store"),
        (secret, "was given a key's text"),
    ]:
        message = sign(built, key, status=1).stderr
        assert cause in message
        assert "s3cret" not in message
        assert secret.splitlines()[1] not in message
    assert not (built.dir / "b.kba").exists()


@pytest.mark.parametrize("road", ["as installed", "gnutls"])
def test_a_key_in_a_pkcs11_token_signs(built, road):
    """The first goes through OpenSSL's pkcs11 provider where there is one."""
    need_programs("openssl", "softhsm2-util", "pkcs11-tool")
    library = Path("/usr/lib/softhsm/libsofthsm2.so")
    if not library.exists():
        pytest.skip(f"{library} is not installed")
    if road == "gnutls":
        if not ctypes.util.find_library("gnutls"):
            pytest.skip("GnuTLS is not installed")
        built.env.update(OPENSSL_MODULES=str(built.dir), OPENSSL_CONF=os.devnull)
    (built.dir / "tokens").mkdir()
    built.env["SOFTHSM2_CONF"] = str(
        built.write("softhsm.conf", f"directories.tokendir = {built.dir}/tokens\n")
    )
    built.env["PKCS11_PROVIDER_MODULE"] = str(library)
    init = "--init-token --free --label release --so-pin 87654321 --pin 1234"
    built.run(*init.split(), program="softhsm2-util")
    for action in (
        "--keypairgen --key-type EC:edwards25519 --id 01",
        "--read-object --type pubkey -o token.pub",
    ):
        words = f"--token-label release --login --pin 1234 --label kbake {action}"
        built.run("--module", library, *words.split(), program="pkcs11-tool")
    uri = "pkcs11:token=release;object=kbake"
    assert (
        "wrong passphrase or PIN" in sign(built, uri, env={"KBAKE_KEY_PASSPHRASE": "4321"}, status=1).stderr
    )
    assert (
        "no private key there"
        in sign(built, uri + "2", env={"KBAKE_KEY_PASSPHRASE": "1234"}, status=1).stderr
    )
    sign(built, uri, env={"KBAKE_KEY_PASSPHRASE": "1234"})
    assert verdict(built, "b.kba", "--trust", "token.pub") == "ok"
    built.run("build", "kbake.json", "-o", "c.kba", "--key", uri + "?pin-value=1234")
    assert read(built, "c.kba") == read(built, "b.kba")
    absent = {"PKCS11_PROVIDER_MODULE": str(built.dir / "absent.so")}
    assert uri in sign(built, uri, env=absent, status=1).stderr


@pytest.mark.parametrize(("damage", "status"), [(None, 0), (HEADER_AT + 30, 1), (-1500, 1)])
def test_the_manuals_commands_check_an_archive_with_tar_and_openssl(built, damage, status):
    need_programs("openssl", "tar")
    section = (ROOT / "docs" / "signing.md").read_text().split("## Checking without kbake")[1]
    built.write("app.kba", read(built, "a.kba"))
    built.write("release.pub", read(built, "key.pub"))
    if damage:
        flip(built, "app.kba", damage)
    built.run("-ec", "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)), program="sh", status=status)


KEY_FORMS = {
    "escaped": lambda text: text.replace("\n", "\\n"),
    "quoted": lambda text: 'KEY="' + text.replace("\n", "\\r\\n") + '"\n',
    "indented": lambda text: "key: |\n" + "".join(f"    {line}\n" for line in text.splitlines()),
    "folded": lambda text: text.replace("\n", " "),
}


@pytest.mark.parametrize("form", KEY_FORMS)
def test_a_key_from_an_env_or_yaml_file_is_the_same_key(built, form):
    private, public = (KEY_FORMS[form]((built.dir / name).read_text()) for name in ("key.key", "key.pub"))
    for key in ("env:SECRET", built.write("typed.key", private)):
        sign(built, key, env={"SECRET": private})
        assert read(built, "b.kba") == read(built, "a.kba")
    assert verdict(built, "b.kba", "--trust", built.write("typed.pub", public)) == "ok"


def test_an_openssh_key_is_named_with_the_way_to_convert_it(built):
    need_programs("ssh-keygen")
    tool(built, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "id")
    for result in (sign(built, "id", status=1), built.run("verify", "a.kba", "--trust", "id.pub", status=1)):
        assert "this is an OpenSSH key" in result.stderr and "ssh-keygen -p -m PKCS8" in result.stderr


def test_a_keys_bare_base64_in_place_of_its_path_is_not_echoed(built):
    secret = (built.dir / "key.key").read_text().splitlines()[1]
    error = sign(built, secret, status=1).stderr
    assert "a key's text" in error and secret[16:] not in error
