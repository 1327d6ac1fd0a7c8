-- Two orders in which logs are read without being sorted first.
CREATE INDEX logs_by_last_request ON logs (last_request, origin, work_folder, stamp);
CREATE INDEX logs_in_order ON logs (thread, origin, family, stamp);
