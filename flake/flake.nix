{
  description = "A godotz worker, for the nodes of a Fleet";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs = { self, nixpkgs }:
    let
      systems = [ "x86_64-linux" "aarch64-linux" "aarch64-darwin" ];
    in
    {
      packages = nixpkgs.lib.genAttrs systems (system: rec {
        worker = nixpkgs.legacyPackages.${system}.callPackage ./worker.nix { };
        default = worker;
      });

      nixosModules.default = import ./module.nix;
    };
}
