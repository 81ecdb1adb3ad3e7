from crowdsweep.cli.main import main

main()
