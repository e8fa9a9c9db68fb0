"""What the estimator says about one sample."""

from __future__ import annotations

from functools import cached_property

from robot_statics.estimation.contact import Contact
from robot_statics.estimation.wrench import Uncertainty
from robot_statics.model.arrays import Array
from robot_statics.validation.status import Status


class Estimate:
    """What the world applies to the arm. Every array is None while the estimate is withheld.

    Its arrays are its own: changing them changes no other estimate.

    Attributes:
        time: The sample's stamp, s.
        valid: Whether there are numbers.
        status: ``Status.VALID``, or the kind of fault.
        reason: The fault in words, with its cure; otherwise empty.
        contact: Whether something touches the arm.
        values: ``external_torque`` then ``wrench`` in one array, for fast writers.
        uncertainty: Shared by the estimates of one refresh, so writers can cache by identity.
    """

    valid, status, reason = True, Status.VALID, ""

    def __init__(
        self,
        time: float,
        values: Array | None,
        uncertainty: Uncertainty | None,
        contact: Contact | None = None,
    ) -> None:
        """Hold the numbers of a valid estimate."""
        self.time = time
        self.values = values
        self.uncertainty = uncertainty
        self.contact = contact is not None
        self._touch = contact

    @classmethod
    def withheld(cls, time: float, status: Status, reason: str) -> Estimate:
        """Return an estimate without numbers."""
        estimate = cls(time, None, None)
        estimate.valid, estimate.status, estimate.reason = False, status, reason
        return estimate

    @property
    def external_torque(self) -> Array | None:
        """JᵀF, and the torque of contacts on other links, N m or N, shape (n,)."""
        return None if self.values is None else self.values[:-6]

    @property
    def wrench(self) -> Array | None:
        """On the tool, in its axes and about its origin: N, then N m, shape (6,).

        It goes with the Jacobian's ``body`` form.
        """
        return None if self.values is None else self.values[-6:]

    @property
    def force(self) -> Array | None:
        """The wrench's force in the root link's axes, N, shape (3,)."""
        if self.values is None or self.uncertainty is None:
            return None
        return self.uncertainty.root_from_tool.dot(self.values[-6:-3])

    @property
    def away_from_tool(self) -> bool:
        """Whether the contact is on another link, so that ``wrench`` is only the nearest one."""
        return self._touch is not None and not self._touch.at_tool

    @cached_property
    def covariance(self) -> Array | None:
        """The covariance of the wrench, shape (6, 6)."""
        return self.uncertainty.covariance.copy() if self.uncertainty else None

    @cached_property
    def sigma(self) -> Array | None:
        """The standard deviation of each wrench component, shape (6,)."""
        return self.uncertainty.sigma if self.uncertainty else None

    @cached_property
    def blind_directions(self) -> Array | None:
        """Orthonormal wrenches that the joints cannot feel, shape (count, 6).

        The wrench along them is unknown, not zero.
        """
        return self.uncertainty.blind_directions if self.uncertainty else None

    def __repr__(self) -> str:
        """Show the wrench, or why it is withheld."""
        shown = f"wrench={self.wrench}, contact={self.contact}" if self.valid else repr(self.reason)
        return f"Estimate(time={self.time}, {shown})"
