"""This needs the agent's link of a sleeping computer called ada in COMPUTER_LINK."""

import os
import unittest

import framewire


class PowerTest(unittest.TestCase):
    def test_a_computer_wakes_sleeps_and_is_reset(self):
        computer = self.enterContext(framewire.Computer.connect(os.environ["COMPUTER_LINK"]))
        self.assertEqual(computer.status().computer.state, "asleep")
        computer.wake()
        self.assertEqual(computer.status().computer.state, "awake")
        computer.exec("touch kept; pwd", session="one")
        computer.sleep()
        self.assertEqual(computer.recent_commands()[-1].output, "/home/agent/sessions/one\n")
        with self.assertRaises(framewire.Error):
            computer.reset("bob")
        computer.reset("ada")
        self.assertEqual(computer.exec("test -e sessions").exit_code, 1)

    def test_a_demonstration_waits_for_a_person(self):
        computer = self.enterContext(framewire.Computer.connect(os.environ["COMPUTER_LINK"], secrets={"a": "b"}))
        self.addCleanup(computer.sleep)
        computer.teach_start("Press a key")
        computer.key("F6")
        demonstration = computer.teach_finish()
        self.assertEqual([step.action for step in demonstration.steps], ["press"])
        computer.skill_propose(demonstration.id, "Press F6", "Presses it.")
        self.assertEqual(computer.skills(), [])
        with self.assertRaisesRegex(framewire.Error, "no skill"):
            computer.skill_run("press-a-key", {"key": "value"})
