from . import fitness as fitness, live as live, safety as safety, simulation as simulation
from .batch.job import Job as Job
from .batch.review import AlarmGroup as AlarmGroup, Day as Day, Review as Review, Reviewer as Reviewer
from .batch.running import Outcome as Outcome, detect_logs as detect_logs
from .calibration.calibrate import Calibration as Calibration, calibrate as calibrate
from .calibration.harmless import learn_harmless as learn_harmless
from .calibration.held_out import Validation as Validation
from .calibration.smallest_force import ToolSensitivity as ToolSensitivity
from .calibration.sweeps import SweepCurve as SweepCurve
from .calibration.validation import JointRating as JointRating
from .detection.offline import Residuals as Residuals, detect as detect
from .detection.results import (
    Detection as Detection,
    Event as Event,
    Fault as Fault,
    ProcessEvent as ProcessEvent,
)
from .detection.sensor import Reading as Reading, Sensor as Sensor
from .diagnosis.check import Diagnosis as Diagnosis, Inspector as Inspector, check as check
from .diagnosis.timing import Summary as Summary
from .errors import (
    CalibrationError as CalibrationError,
    CellError as CellError,
    FeelerError as FeelerError,
    LogError as LogError,
    OutputError as OutputError,
    RobotError as RobotError,
    SettingError as SettingError,
    SourceError as SourceError,
)
from .live.address import open_source as open_source
from .live.watching import Update as Update, Watch as Watch
from .locating.beam import (
    EndReactions as EndReactions,
    LinkBeam as LinkBeam,
    end_reactions as end_reactions,
    link_beam as link_beam,
    load_positions as load_positions,
)
from .logs.log import Finding as Finding, Log as Log
from .logs.read import read_chunks as read_chunks, read_log as read_log
from .logs.write import write_log as write_log
from .people.areas import BodyArea as BodyArea
from .people.body import Body as Body, Pose as Pose
from .people.live import PoseTracker as PoseTracker
from .people.person import Person as Person
from .people.scaling import Scale as Scale
from .robot.file import load_robot as load_robot, save_robot as save_robot
from .robot.friction import Friction as Friction
from .robot.kinematics import flange_pose as flange_pose, jacobian as jacobian, link_poses as link_poses
from .robot.links import (
    Link as Link,
    Mimic as Mimic,
    Origin as Origin,
    Payload as Payload,
    RigidBody as RigidBody,
    Shape as Shape,
)
from .robot.mesh import Mesh as Mesh
from .robot.model import BaseSensor as BaseSensor, Drives as Drives, Robot as Robot
from .robot.obstacles import Obstacle as Obstacle
from .robot.tuning import (
    Channel as Channel,
    FixedThresholds as FixedThresholds,
    Observer as Observer,
    Thresholds as Thresholds,
    Uncertainty as Uncertainty,
)
from .robot.work import (
    LearnedTask as LearnedTask,
    PoseLoads as PoseLoads,
    PoseTerm as PoseTerm,
    ProcessForce as ProcessForce,
    TaskNodes as TaskNodes,
    ToolContact as ToolContact,
    Workpiece as Workpiece,
)
from .safety.assessing.assessment import assess as assess
from .safety.cell import load_cell as load_cell
from .safety.force_curve import judge_curve as judge_curve
from .safety.governor import SpeedGovernor as SpeedGovernor
from .safety.limit_table import read_limit_table as read_limit_table
from .safety.limits import contact_limits as contact_limits
from .safety.study import separation as separation

__version__: str
from .station.running import Station as Station
