"""What runs on a node, and the flake that offers it."""

import json
import subprocess
from importlib.resources import files

from godotz.fleet.release import Release
from tests.support.paths import ROOT

FLAKE = ROOT / "flake"


def test_secret_is_masked_also_when_it_was_cut_or_only_its_last_lines_are_left():
    release = Release("", "", {}, ("token-0123456789", "-----BEGIN-----\nMIIEvQIBADAN\nBgkqhkiG9w0B", "on"))

    masked = release.redact("got token-0123456789, on\nsent token-0123\nBgkqhkiG9w0B")

    assert masked == "got [a secret], on\nsent [a secret]\n[a secret]"


def test_confirmation_that_comes_after_the_guard_has_acted_is_refused(tmp_path):
    (state := tmp_path / ".local/state/godotz-node").joinpath("reverting").mkdir(parents=True)
    (state / "stamp").write_text("new")
    command = ["sh", "-c", files("godotz.fleet").joinpath("node.sh").read_text(), "sh", "package", "confirm", "new"]

    assert subprocess.run(command, env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}).returncode == 1


def test_flake_evaluates_for_three_systems_and_as_a_module(nix_folder, tmp_path):
    """With a stand-in for nixpkgs, so this finds faults of syntax and scope, and builds nothing."""
    expression = """{ folder }: let
      lib = with builtins; {
        genAttrs = names: f: listToAttrs (map (name: { inherit name; value = f name; }) names);
        optionals = holds: list: if holds then list else [ ];
        makeBinPath = concatStringsSep ":";
        makeLibraryPath = concatStringsSep ":";
        escapeShellArgs = toString;
        optionalString = holds: text: if holds then text else "";
        getBin = toString;
        getLib = toString;
        mkIf = _: value: value;
      };
      packagesFor = system: rec {
        inherit lib;
        stdenv.hostPlatform.isLinux = system != "aarch64-darwin";
        stdenv.cc = { cc = { outPath = "gcc"; lib = "libstdc++"; }; libc = "glibc"; bintools.dynamicLinker = "ld.so"; };
        runCommand = _: variables: script: "${builtins.toJSON variables} ${script}";
        buildEnv = given: toString given.paths;
        closureInfo = given: toString given.rootPaths;
        # Each other package is its own name.
        callPackage = file: given: let
          hasDefault = builtins.functionArgs (import file);
          required = builtins.filter (name: !hasDefault.${name}) (builtins.attrNames hasDefault);
        in import file (lib.genAttrs required (name: (packagesFor system).${name} or name) // given);
      };
      legacyPackages = lib.genAttrs [ "x86_64-linux" "aarch64-linux" "aarch64-darwin" ] packagesFor;
      outputs = (import (folder + "/flake.nix")).outputs { self = { }; nixpkgs = { inherit lib legacyPackages; }; };
      module = outputs.nixosModules.default {
        inherit lib;
        pkgs = { writeShellScriptBin = name: _: name; gnugrep = "/usr"; };
        config = { systemd.package = "systemd"; services.godotz-worker = { enable = true; package = "worker"; }; };
      };
    in { inherit (outputs) packages; inherit (module) config; }"""
    command = [
        nix_folder / "nix-instantiate",
        "--store",
        tmp_path,
        "--eval",
        "--strict",
        "--json",
        "--argstr",
        "folder",
        FLAKE,
    ]

    found = json.loads(subprocess.run([*command, "--expr", expression], check=True, stdout=subprocess.PIPE).stdout)

    has_sandbox = {
        system: "bubblewrap" in each["default"] and "sandbox.sh" in each["default"]
        for system, each in found["packages"].items()
    }
    assert has_sandbox == {"x86_64-linux": True, "aarch64-linux": True, "aarch64-darwin": False}
    hooks = found["config"]["environment"]["systemPackages"]
    assert hooks == ["godotz-activate", "godotz-deactivate", "godotz-health"]
    service = found["config"]["systemd"]["services"]["godotz-worker"]["serviceConfig"]
    *condition, _ = service["ExecCondition"].removeprefix("+").split()
    for settings, starts in ((b"GODOTZ_ROLES=gpu\n", False), (b"GODOTZ_ROLES=worker\nGODOTZ_SEAL_KEY=x\n", True)):
        assert (subprocess.run(condition, input=settings).returncode == 0) == starts
