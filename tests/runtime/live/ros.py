"""Runs the example node against substitutes for rclpy and its messages, on a simulated clock."""

import json
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.helpers import ROOT


def cloud(points, stamp, channels=('heat',)):
    """A sensor_msgs/PointCloud2 with float32 fields."""
    names, nanoseconds = ['x', 'y', 'z', *channels], round(stamp * 1e9)
    return SimpleNamespace(
        header=SimpleNamespace(
            stamp=SimpleNamespace(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)
        ),
        fields=[
            SimpleNamespace(name=name, offset=4 * place, datatype=7, count=1)
            for place, name in enumerate(names)
        ],
        height=1,
        width=len(points),
        is_bigendian=False,
        is_dense=True,
        point_step=4 * len(names),
        row_step=4 * points.size,
        data=points.astype('<f4').tobytes(),
    )


def ti_cloud(points, arrival):
    """A board's x, y, z, Doppler and SNR, as TI's ROS 2 driver publishes them.

    The driver writes whole seconds into a field that counts microseconds.
    """
    x, y, z, doppler, snr = points.T
    published = np.column_stack([y, -x, z, snr, doppler])
    return cloud(published, int(arrival) / 1e6, ('intensity', 'velocity'))


def run_node(messages, until, **parameters):
    """Deliver (arrival time, message) pairs, and keep the node's timer running `until` a time.

    Returns the `events` with the times at which they were `published`, and the logged `errors`.
    """
    seen = SimpleNamespace(events=[], published=[], errors=[], now=0.0, is_shut_down=False)

    def publish(text):
        seen.events.append(json.loads(text.data))
        seen.published.append(seen.now)

    class Node:
        def __init__(self, name):
            pass

        def declare_parameter(self, name, default):
            return SimpleNamespace(value=parameters.pop(name, default))

        def create_publisher(self, kind, topic, depth):
            return SimpleNamespace(publish=publish)

        def create_subscription(self, kind, topic, callback, qos):
            self.deliver, seen.subscription = callback, (topic, qos)

        def create_timer(self, period, callback):
            self.period, self.tick = period, callback

        def get_clock(self):
            return SimpleNamespace(now=lambda: SimpleNamespace(nanoseconds=round(seen.now * 1e9)))

        def get_logger(self):
            return SimpleNamespace(error=lambda text, **_: seen.errors.append(text))

    def spin(node):
        assert not parameters, 'The node does not declare these parameters.'
        ticks = [(now, None) for now in np.arange(messages[0][0], until, node.period).tolist()]
        for now, message in sorted([*ticks, *messages], key=lambda pair: pair[0]):
            seen.now = now
            node.tick() if message is None else node.deliver(message)
        raise KeyboardInterrupt

    def shut_down():
        seen.is_shut_down = True

    modules = {
        'rclpy': {'init': lambda: None, 'spin': spin, 'try_shutdown': shut_down},
        'rclpy.executors': {'ExternalShutdownException': InterruptedError},
        'rclpy.node': {'Node': Node},
        'rclpy.qos': {'qos_profile_sensor_data': 'newest'},
        'sensor_msgs.msg': {'PointCloud2': SimpleNamespace},
        'std_msgs.msg': {'String': SimpleNamespace},
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, members in modules.items():
            patch.setitem(sys.modules, name, SimpleNamespace(**members))
        runpy.run_path(str(ROOT / 'examples/ros2_node.py'), run_name='__main__')
    return seen
