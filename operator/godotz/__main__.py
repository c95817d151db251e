from godotz.cli import main

main()
