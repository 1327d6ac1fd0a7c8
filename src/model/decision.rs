//! What the hook did with a call.
