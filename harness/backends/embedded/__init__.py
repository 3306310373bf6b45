"""What the engines that run in this process have in common."""
