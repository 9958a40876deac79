"""Finds each peer's program, and installs it if it is missing."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
WORK = PROJECT / "build" / "bench"

RABBITMQ_VERSION = "4.2.5"
NATS_VERSION = "2.15.3"
ELASTICMQ_VERSION = "1.7.1"
AJV_PACKAGES = ("ajv@8.20.0", "ajv-formats@3.0.1")

ELASTICMQ_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dray</groupId><artifactId>peer</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.elasticmq</groupId><artifactId>elasticmq-server_2.13</artifactId>
    <version>{ELASTICMQ_VERSION}</version>
  </dependency></dependencies>
</project>
"""


class UnavailableError(Exception):
    """A peer cannot be had on this machine, so the run goes on without it."""


def redis() -> Path:
    """Debian's redis-server package would also start a service. Its program is only a link to one
    in redis-tools, which chooses its role by the name that it is run under."""
    if installed := shutil.which("redis-server"):
        return Path(installed)
    program = WORK / "peers" / "redis" / "redis-server"
    if not program.exists():
        _install("Redis", [str(PROJECT / "scripts" / "install-packages"), "redis-tools"])
        program.parent.mkdir(parents=True, exist_ok=True)
        program.unlink(missing_ok=True)
        program.symlink_to("/usr/bin/redis-check-rdb")
    return program


def rabbitmq() -> Path:
    prefix = WORK / "peers" / f"rabbitmq-{RABBITMQ_VERSION}"
    program = prefix / "bin" / "rabbitmq-server"
    if not program.exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
        channel = ["--override-channels", "--channel", "conda-forge"]
        _install("RabbitMQ", [*create, *channel, f"rabbitmq-server={RABBITMQ_VERSION}"])
    return program


def nats() -> Path:
    program = WORK / "peers" / f"nats-{NATS_VERSION}" / "nats-server"
    if not program.exists():
        module = f"github.com/nats-io/nats-server/v2@v{NATS_VERSION}"
        _install("NATS", ["go", "install", module], {"GOBIN": str(program.parent)})
    return program


def elasticmq() -> Path:
    """The folder of its jars."""
    if shutil.which("java") is None:
        raise UnavailableError("ElasticMQ needs `java`, which is not on the PATH")
    prefix = WORK / "peers" / f"elasticmq-{ELASTICMQ_VERSION}"
    jars = prefix / "jars"
    if not jars.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        (prefix / "pom.xml").write_text(ELASTICMQ_POM)
        maven = ["mvn", "--quiet", "--batch-mode", "--file", str(prefix)]
        _install("ElasticMQ", [*maven, "dependency:copy-dependencies", "-DincludeScope=runtime"])
        (prefix / "target" / "dependency").rename(jars)
    return jars


def ajv() -> Path:
    """The folder in which Node.js finds it."""
    if shutil.which("node") is None:
        raise UnavailableError("Ajv needs `node`, which is not on the PATH")
    prefix = WORK / "peers" / "-".join(AJV_PACKAGES)
    if not (prefix / "package-lock.json").exists():
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact", "--loglevel=error"]
        _install("Ajv", ["npm", "install", *flags, "--prefix", str(prefix), *AJV_PACKAGES])
    return prefix / "node_modules"


def library_program(library: str, file: str) -> Path:
    """A client library's scenario program, built from the source as it is now."""
    script = PROJECT / "scripts" / "test-libraries"
    _install(f"the {library} library", [str(script), "build", library])
    program = PROJECT / "build" / "libraries" / library / file
    if not program.exists():
        raise UnavailableError(f"the {library} library's tools are missing")
    return program


def _install(peer: str, command: list[str], environment: Mapping[str, str] | None = None) -> None:
    if shutil.which(command[0]) is None:
        raise UnavailableError(f"installing {peer} needs `{command[0]}`, which is not on the PATH")
    print(f"Installing {peer}: {' '.join(command)}", flush=True)
    status = subprocess.run(command, env={**os.environ, **(environment or {})}, check=False)
    if status.returncode != 0:
        raise UnavailableError(f"installing {peer} failed with status {status.returncode}")
