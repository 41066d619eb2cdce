from .address import open_source as open_source
from .notices import Notices as Notices
from .reactions import Command as Command, Reactions as Reactions, Reactor as Reactor
from .ros.node import RosNode as RosNode, RosSettings as RosSettings
from .sample import Sample as Sample
from .source import Outage as Outage, Source as Source
from .update import Output as Output, Permit as Permit, Running as Running, Status as Status, Update as Update
from .watching import Watch as Watch
