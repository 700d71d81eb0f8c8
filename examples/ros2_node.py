"""A ROS 2 node: PointCloud2 messages on `points` in, and events as JSON on `events` out.

python examples/ros2_node.py --ros-args -p model:=my.onnx -r points:=/radar/points
"""

import json
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from fourdet.errors import FourdetError
from fourdet.runtime import StreamingRecognizer


class EventNode(Node):
    def __init__(self) -> None:
        super().__init__('fourdet')
        self.recognizer = StreamingRecognizer(self.declare_parameter('model', 'my.onnx').value)
        self.events = self.create_publisher(String, 'events', 10)
        # This profile keeps only the newest few messages, so a slow model never falls behind.
        self.create_subscription(PointCloud2, 'points', self.on_cloud, qos_profile_sensor_data)

    def on_cloud(self, cloud: PointCloud2) -> None:
        stamp = cloud.header.stamp
        try:
            answer = self.recognizer.push(cloud, stamp.sec + stamp.nanosec / 1e9)
        except FourdetError as error:
            self.get_logger().error(str(error), throttle_duration_sec=10)
            return
        if 'refused' in answer:
            self.get_logger().error(' '.join(answer['refused']), throttle_duration_sec=10)
        elif answer['final'] and answer.get('pred_label', 0) >= 0:
            text = json.dumps(answer, default=lambda array: array.tolist())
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
