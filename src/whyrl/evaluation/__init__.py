"""How far to trust a map: metrics, controls, sweeps and reports."""
