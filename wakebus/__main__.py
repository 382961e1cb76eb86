from wakebus.cli import main

main()
