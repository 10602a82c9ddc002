from weritas.training.findings import Finding as Finding
from weritas.training.fingerprints import fingerprint as fingerprint
from weritas.training.reuse import can_go_on_from as can_go_on_from
