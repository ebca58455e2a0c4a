"""One query over many regions: `pushdown` says what to ask each, `scanning` answers there, and `gathering` finishes."""
