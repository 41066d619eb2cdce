from .arrivals import Arrivals as Arrivals, sweep_arrivals as sweep_arrivals
from .assessing.assessment import CellAssessment as CellAssessment, assess as assess
from .assessing.contacts import ContactScenario as ContactScenario
from .assessing.controller import ControllerLimit as ControllerLimit
from .assessing.measuring import MeasuredCurve as MeasuredCurve, MeasuringPoint as MeasuringPoint
from .assessing.remedies import Countermeasure as Countermeasure
from .assessing.retiming import SpeedProfile as SpeedProfile
from .cell import Cell as Cell, load_cell as load_cell
from .clamping import ContactStop as ContactStop, Padding as Padding
from .exposure import Exclusion as Exclusion, Exposure as Exposure
from .fields import FloorField as FloorField
from .force_curve import Check as Check, CurveVerdict as CurveVerdict, judge_curve as judge_curve
from .governor import Assessment as Assessment, SpeedGovernor as SpeedGovernor, SpeedLimit as SpeedLimit
from .guards import Curtain as Curtain, Scanner as Scanner
from .limit_table import LimitTable as LimitTable, read_limit_table as read_limit_table
from .limits import ContactLimits as ContactLimits, contact_limits as contact_limits
from .measurements import MeasuredContact as MeasuredContact
from .phases import Phase as Phase
from .running import Run as Run
from .settings import Safety as Safety
from .stopping import StopTable as StopTable
from .study import Cost as Cost, Study as Study, separation as separation
from .trajectory import Trajectory as Trajectory
