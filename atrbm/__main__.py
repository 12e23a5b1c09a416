from atrbm.cli import main

main()
