"""The GliomaGrowth module's panel, logic and self-test."""
