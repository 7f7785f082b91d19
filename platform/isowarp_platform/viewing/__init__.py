"""What the slice viewer shows: workers write it into a folder, and views read it a slice at a time. Free of JAX.

A scene holds images on one grid. Contours and doses stay in patient space, so each is written once, into a folder of
its own or a scene's, and can then be laid over any scene in its frame of reference.
"""

from isowarp_platform.viewing.contours import contours_path, read_structure_list, write_contours
from isowarp_platform.viewing.doses import read_dose_summary, write_dose
from isowarp_platform.viewing.heat_maps import HeatMap, jacobian_map, ssim_map
from isowarp_platform.viewing.scene import read_manifest, read_plane, read_slices, write_registration, write_volume

__all__ = [
    "HeatMap",
    "contours_path",
    "jacobian_map",
    "read_dose_summary",
    "read_manifest",
    "read_plane",
    "read_slices",
    "read_structure_list",
    "ssim_map",
    "write_contours",
    "write_dose",
    "write_registration",
    "write_volume",
]
