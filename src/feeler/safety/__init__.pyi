from .cell import Cell as Cell, load_cell as load_cell
from .clamping import ContactStop as ContactStop, Padding as Padding
from .force_curve import Check as Check, CurveVerdict as CurveVerdict, judge_curve as judge_curve
from .governor import Assessment as Assessment, SpeedGovernor as SpeedGovernor, SpeedLimit as SpeedLimit
from .limit_table import LimitTable as LimitTable, read_limit_table as read_limit_table
from .limits import ContactLimits as ContactLimits, contact_limits as contact_limits
from .running import Run as Run
from .settings import Safety as Safety
from .stopping import StopTable as StopTable
from .study import Cost as Cost, Study as Study, separation as separation
from .trajectory import Trajectory as Trajectory
