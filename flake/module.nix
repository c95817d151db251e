# The worker as a service, for a FleetNode whose attribute is nixosConfigurations.<name>.
{ config, lib, pkgs, ... }:

let
  cfg = config.services.godotz-worker;
  settings = "/var/lib/godotz/worker.env";
  hook = name: pkgs.writeShellScriptBin "godotz-${name}";
  systemctl = "${config.systemd.package}/bin/systemctl";
in
{
  options.services.godotz-worker = {
    enable = lib.mkEnableOption "a godotz worker";
    sandboxPackages = lib.mkOption {
      type = lib.types.listOf lib.types.package;
      default = [ ];
      description = "Further programs for the sandboxes' /usr/bin.";
    };
    package = lib.mkOption {
      type = lib.types.package;
      default = pkgs.callPackage ./worker.nix { inherit (cfg) sandboxPackages; };
      defaultText = "the worker of this flake";
      description = "What provides godotz-worker and godotz-health.";
    };
  };

  config = lib.mkIf cfg.enable {
    environment.systemPackages = [
      (hook "activate" "exec ${systemctl} restart godotz-worker")
      (hook "deactivate" "exec ${systemctl} stop godotz-worker")
      (hook "health" "exec ${cfg.package}/bin/godotz-health")
    ];

    users.groups.godotz = { };
    users.users.godotz = { isSystemUser = true; group = "godotz"; home = "/var/lib/godotz-worker"; };

    # /var/lib/godotz is root's. The worker's pulse goes with its runtime directory when it stops.
    systemd.tmpfiles.rules = [ "d /var/lib/godotz 0700" "L+ /var/lib/godotz/pulse - - - - /run/godotz/pulse" ];

    systemd.services.godotz-worker = {
      description = "godotz worker";
      wantedBy = [ "multi-user.target" ];
      wants = [ "network-online.target" ];
      after = [ "network-online.target" ];
      unitConfig.ConditionPathExists = settings;
      environment.GODOTZ_NODE_STATE = "/run/godotz";
      serviceConfig = {
        # A node without the role `worker` has settings too. The + runs this as root, who alone may read them.
        ExecCondition = "+${pkgs.gnugrep}/bin/grep -q ^GODOTZ_SEAL_KEY= ${settings}";
        ExecStart = "${cfg.package}/bin/godotz-worker";
        LoadCredential = "worker.env:${settings}";
        User = "godotz";
        StateDirectory = "godotz-worker";
        RuntimeDirectory = "godotz";
        Delegate = true; # cgroups for the sandboxes' limits
        Restart = "always";
        RestartSec = 2;
      };
    };
  };
}
