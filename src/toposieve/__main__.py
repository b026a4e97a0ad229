from toposieve.cli import main

main()
