"""The measurements behind ``fourdet benchmark``. Only the command is public."""
