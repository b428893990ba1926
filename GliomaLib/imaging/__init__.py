"""Files in and out: volumes, DICOM, cases, label maps, tables and models."""
