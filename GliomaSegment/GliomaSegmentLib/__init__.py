"""The GliomaSegment module's panel, logic and self-test."""
