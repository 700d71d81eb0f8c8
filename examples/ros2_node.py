"""A ROS 2 node that reads PointCloud2 messages on `points`, and publishes JSON events on `events`.

    python examples/ros2_node.py --ros-args -p model:=my.onnx -r points:=/radar/points

Parameters:
    model: A .onnx file or a checkpoint.
    driver: `ti-mmwave` restores the board's own axes and channel names behind TI's driver.
    axes: Which of the cloud's axes become the model's x, y and z, such as `-y,-z,x`.
    channels: The fields to use as the model's channels, in its order, such as `doppler,snr`.
"""

import json
from collections.abc import Callable
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from fourdet.errors import FourdetError
from fourdet.runtime import StreamingRecognizer
from fourdet.runtime.live import EventFeed


class EventNode(Node):
    def __init__(self) -> None:
        super().__init__('fourdet')
        model = self.declare_parameter('model', 'my.onnx').value
        driver = self.declare_parameter('driver', '').value or None
        reader = {
            name: text.replace(',', ' ').split()
            for name in ('axes', 'channels')
            if (text := self.declare_parameter(name, '').value)
        }
        self.feed = EventFeed(StreamingRecognizer(model, reader=reader), driver, self.seconds_now)
        self.events = self.create_publisher(String, 'events', 10)
        # This profile keeps only the newest few messages, so a slow model never falls behind.
        self.create_subscription(PointCloud2, 'points', self.on_cloud, qos_profile_sensor_data)
        # Some drivers send nothing while they see no points, so a timer has to end the action.
        self.create_timer(0.05, lambda: self.publish_from(self.feed.poll))

    def seconds_now(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9

    def on_cloud(self, cloud: PointCloud2) -> None:
        self.publish_from(lambda: self.feed.push_cloud(cloud))

    def publish_from(self, get_events: Callable[[], list[dict]]) -> None:
        try:
            events = get_events()
        except FourdetError as error:
            self.get_logger().error(str(error), throttle_duration_sec=10)
            return
        for event in events:
            if 'refused' in event:
                self.get_logger().error(' '.join(event['refused']), throttle_duration_sec=10)
            else:
                text = json.dumps(event, default=lambda array: array.tolist())
                self.events.publish(String(data=text))


def main() -> None:
    rclpy.init()
    try:
        with suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(EventNode())
    finally:
        rclpy.try_shutdown()


if __name__ == '__main__':
    main()
