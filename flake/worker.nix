# omc, and the hooks by which a Fleet starts, checks and stops its worker.
{ lib, stdenv, runCommand, makeWrapper, bubblewrap, coreutils, git, gnugrep, procps, python311, util-linux, uv }:

let
  onLinux = lib.optionals stdenv.hostPlatform.isLinux;
  programs = [ coreutils git gnugrep python311 uv ] ++ onLinux [ bubblewrap procps util-linux ];
  # Binary wheels expect the C++ library where other distributions have it.
  libraries = onLinux [ "--prefix" "LD_LIBRARY_PATH" ":" (lib.makeLibraryPath [ stdenv.cc.cc.lib ]) ];
in
runCommand "godotz-worker" { nativeBuildInputs = [ makeWrapper ]; } ''
  mkdir -p $out/bin $out/libexec $out/share/godotz
  cp ${./bin}/* $out/libexec
  cp -r ${../operator} $out/share/godotz/operator
  cp ${../requirements.lock} $out/share/godotz/requirements.lock
  for script in $out/libexec/*; do
    makeWrapper $script $out/bin/$(basename $script) \
      --prefix PATH : ${lib.makeBinPath programs} --set GODOTZ_SOURCE $out/share/godotz ${lib.escapeShellArgs libraries}
  done
''
