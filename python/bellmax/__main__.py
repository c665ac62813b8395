import _bellmax

raise SystemExit(_bellmax.main())
