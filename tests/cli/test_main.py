import os
import resource
import subprocess

from support import in_process, wait_until


def test_sigterm_leaves_no_temporary_file(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(["stormtree", "train", "-"], stdin=subprocess.PIPE, env=env) as process:
        process.stdin.write(b"x,y\n" * 100_000)  # This ends once most of it is being copied.
        process.stdin.flush()
        wait_until(lambda: list(tmp_path.iterdir()))
        process.terminate()
        assert process.wait(60) == 143
    assert not list(tmp_path.iterdir())


def test_an_error_in_writing_the_output_names_it(tmp_path):
    with (tmp_path / "out").open("wb") as out:
        done = subprocess.run(
            ["stormtree", "generate", "sea", "--rows", "5"],
            stdout=out,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        )
    assert (done.returncode, done.stderr) == (1, b"stormtree: standard output: File too large\n")


def test_a_saved_model_is_private(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,a\n")
    in_process("train", tmp_path / "a.csv", "--save", tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600
