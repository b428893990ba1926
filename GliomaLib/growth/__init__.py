"""Growth models. Each gives the order in which voxels join a tumour.

CDM, UG and GW are from M. Morris, R. Greiner, J. Sander, A. Murtha and M. Schmidt, "A Classification-based Glioma
Diffusion Model Using MRI Data", whose section numbers we use. Its journal version is "Learning a Classification-based
Glioma Growth Model Using MRI Data", Journal of Computers 1(7), 21-31, 2006, doi:10.4304/jcp.1.7.21-31.
docs/growth.md lists our departures from it.
"""
