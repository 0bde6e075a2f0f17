from yaglom.cli.main import main

main(prog_name="yaglom")
