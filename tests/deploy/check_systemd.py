"""The unit, as systemd reads it. It is not started."""

from deploy import Case
from harness import BINARY, ROOT


class Unit(Case):
    def test_systemd_finds_no_fault(self):
        unit = self.sandbox.folder / "idemproxy.service"
        text = (ROOT / "packaging" / unit.name).read_text()
        unit.write_text(text.replace("/usr/bin/idemproxy", str(BINARY.resolve())))
        self.output_of("systemd-analyze", "verify", "--recursive-errors=no", unit)
