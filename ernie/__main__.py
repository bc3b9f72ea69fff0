from ernie.cli import main

raise SystemExit(main())
