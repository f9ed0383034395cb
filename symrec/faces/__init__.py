"""Face recognition by eigenfaces, a reduct of their weights, and LVQ."""

lazy from symrec.faces.face_space import Eigenfaces, eigenfaces
lazy from symrec.faces.images import Gallery, read_faces, read_image
lazy from symrec.faces.rule import FaceRule, Recognition
lazy from symrec.faces.training import train_faces

__all__ = ["Eigenfaces", "FaceRule", "Gallery", "Recognition", "eigenfaces", "read_faces", "read_image", "train_faces"]
